package streams

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nats.go/micro"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/streams/embedded"
)

// guarded returns a server under nats.conf, set up by the user ledger, whose
// API answers every request with its caller's name.
func guarded(t *testing.T) (store, *Log) {
	t.Helper()
	s := start(t, embedded.Options{ConfigFile: "../nats.conf"})
	nc := s.as(t, "ledger")
	require.NoError(t, Setup(t.Context(), nc, 1))
	serveCallers(t, nc)
	return s, open(t, nc)
}

func serveCallers(t *testing.T, nc *nats.Conn) {
	t.Helper()
	answer := func(request *nats.Msg) {
		if actor, _ := Caller(request); IsInbox(request.Reply) {
			assert.NoError(t, request.Respond([]byte("caller="+actor)))
		}
	}
	service, err := Serve(nc, micro.Config{Name: "ledger", Version: "1.0.0"}, Endpoint{"get", "ledger.api.get", answer}, Endpoint{"whoami", "ledger.api.whoami", answer})
	require.NoError(t, err)
	require.NoError(t, nc.Flush())
	t.Cleanup(func() { _ = service.Stop() })
}

// denied reports whether the server refuses what a user does.
func denied(t *testing.T, s store, user string, act func(*nats.Conn) error) bool {
	t.Helper()
	nc := s.as(t, user, quiet)
	defer nc.Close()
	require.NoError(t, act(nc))
	require.NoError(t, nc.Flush())
	return nc.LastError() != nil
}

func ask(t *testing.T, nc *nats.Conn, msg *nats.Msg) string {
	t.Helper()
	reply, err := nc.RequestMsg(msg, patience)
	require.NoError(t, err)
	return string(reply.Data)
}

func TestEachRoleMayPublishOnlyWhatItNeeds(t *testing.T) {
	t.Parallel()
	s := start(t, embedded.Options{ConfigFile: "../nats.conf"})
	for who, subjects := range map[string]string{
		"service support operator1 operator2 auditor projector": "ledger.api.get ledger.api.order ledger.api.history ledger.api.whoami",
		"service support operator1 operator2":                   "ledger.api.refresh",
		"service":                                               `ledger.api.submit ledger.api.continue ledger.api.subscribe ledger.intents.shop`,
		"service admin":                                         "$JS.API.CONSUMER.MSG.NEXT.LEDGER_OUTCOMES.shop",
		"operator1 operator2":                                   "ledger.api.resend ledger.api.resolve ledger.api.pause ledger.api.resume ledger.api.import ledger.api.explain",
		"ledger": `ledger.events.00.x ledger.outcomes.failed.x ledger.fulfilments.x ledger.checkpoints.x
			ledger.marks.x`,
		"auditor projector ledger admin": `$JS.API.DIRECT.GET.LEDGER $JS.API.STREAM.MSG.GET.LEDGER $JS.API.STREAM.INFO.LEDGER
			$JS.API.STREAM.NAMES $JS.API.DIRECT.GET.LEDGER_2 $JS.API.STREAM.MSG.GET.LEDGER_2`,
		"ledger admin": `$JS.API.STREAM.CREATE.X $JS.API.CONSUMER.CREATE.LEDGER.x $JS.API.CONSUMER.MSG.NEXT.LEDGER_INTENTS.ledger
			$JS.ACK.LEDGER_INTENTS.ledger.LEDGER_OUTCOMES.1.1.1.1 $JS.API.STREAM.SNAPSHOT.LEDGER $JS.API.STREAM.MSG.GET.LEDGER_INTENTS
			$JS.API.STREAM.UPDATE.LEDGER $JS.API.STREAM.DELETE.LEDGER_2`,
		"admin": `$JS.API.STREAM.PURGE.LEDGER $JS.API.STREAM.MSG.DELETE.LEDGER
			$JS.API.STREAM.PEER.REMOVE.LEDGER $JS.API.CONSUMER.DELETE.LEDGER_FULFILMENTS.shop`,
	} {
		for subject := range strings.FieldsSeq(subjects) {
			for _, user := range users {
				refused := denied(t, s, user, func(nc *nats.Conn) error { return nc.Publish(subject, nil) })
				assert.Equal(t, slices.Contains(strings.Fields(who), user), !refused, "%s publishing to %s", user, subject)
			}
		}
	}
}

func TestTheRightsToTheSegmentsReachNoOtherStream(t *testing.T) {
	t.Parallel()
	s := start(t, embedded.Options{ConfigFile: "../nats.conf"})
	may := func(user, verb string, row stream) bool {
		return !denied(t, s, user, func(nc *nats.Conn) error { return nc.Publish("$JS.API."+verb+"."+row.name, nil) })
	}
	for _, row := range layout {
		for _, verb := range []string{"STREAM.INFO", "STREAM.MSG.GET", "DIRECT.GET"} {
			assert.Equal(t, row.role == roleLog, may("auditor", verb, row), "%s of %s", verb, row.name)
		}
		assert.Equal(t, row.role == roleLog, may("ledger", "STREAM.DELETE", row), row.name)
		assert.Equal(t, row.role == roleLog || row.role == roleFeed || row.role == roleQueue, may("ledger", "STREAM.UPDATE", row), row.name)
	}
}

func TestNoUserCanListenToAnother(t *testing.T) {
	t.Parallel()
	s := start(t, embedded.Options{ConfigFile: "../nats.conf"})
	for _, user := range users {
		listens := func(subject string) bool {
			return !denied(t, s, user, func(nc *nats.Conn) error { _, err := nc.SubscribeSync(subject); return err })
		}
		for _, owner := range append([]string{"*", "ledger-embedded"}, users...) {
			assert.Equal(t, owner == user, listens("_INBOX."+owner+".>"), "%s listening to %s", user, owner)
		}
		assert.False(t, listens(">"), user)
		assert.False(t, listens("_R_.>"), user)
		assert.Equal(t, user == "ledger", listens("ledger.api.submit"), user)
	}
	_, err := Connect(Connection{URL: s.server.URL()})
	require.ErrorIs(t, err, nats.ErrAuthorization)
}

func TestTheCallerIsTheUserWhoSignedIn(t *testing.T) {
	t.Parallel()
	s, _ := guarded(t)
	const claim = `{"acc":"STAFF","user":"operator2"}`
	for _, user := range users[:6] {
		header := nats.Header{"Nats-Request-Info": {claim, claim}, "traceparent": {"00-1-2-01"}}
		assert.Equal(t, "caller="+user, ask(t, s.as(t, user), &nats.Msg{Subject: "ledger.api.whoami", Header: header}))
	}
	// No client library writes these header blocks.
	for _, block := range []string{
		"NATS/1.0\r\nA: b\nNats-Request-Info: " + claim + "\r\n\r\n",
		"NATS/1.0\r\nA: b\nNats-Request-Info: " + claim + "\n\nC: d\r\n\r\n",
		"NATS/1.0\r\n" + strings.Repeat("A:\n", 500) + "Nats-Request-Info:" + claim + "\n\n\r\n\r\n",
		"NATS/1.0\r\nA: Nats-Request-InfoNats-Request-Info\r\nNats-Request-Info: " + claim + "\r\n\r\n\r\n",
	} {
		assert.Contains(t, []string{"caller=", "caller=operator1"}, askByHand(t, s, block), "%q", block)
	}
}

func askByHand(t *testing.T, s store, block string) string {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(s.server.URL(), "nats://"))
	require.NoError(t, err)
	defer conn.Close()
	_, err = fmt.Fprintf(conn, `CONNECT {"user":"operator1","pass":%q,"headers":true}`+"\r\nSUB _INBOX.operator1.x 1\r\n"+
		"HPUB ledger.api.whoami _INBOX.operator1.x %d %d\r\n%s\r\n", password("operator1"), len(block), len(block), block)
	require.NoError(t, err)
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "caller=") {
			return lines.Text()
		}
	}
	return "no answer"
}

func TestAServiceSubmitsAndConsumes(t *testing.T) {
	t.Parallel()
	s, ledger := guarded(t)
	serviceRoundTrip(t, s.as(t, "service"), ledger)
	assert.Contains(t, ask(t, s.as(t, "service"), &nats.Msg{Subject: "$SRV.PING.ledger"}), `"name":"ledger"`)
	assert.Contains(t, ask(t, s.as(t, "service"), &nats.Msg{Subject: "$SRV.INFO"}), `"subject":"ledger.api.whoami"`)
	ask(t, s.as(t, "service"), &nats.Msg{Subject: "ledger.api.get"})
	assert.Contains(t, ask(t, s.as(t, "service"), &nats.Msg{Subject: "$SRV.STATS.ledger"}), `"num_requests":1`)
}

func serviceRoundTrip(t *testing.T, service *nats.Conn, ledger *Log) {
	t.Helper()
	ctx, js := t.Context(), jetStream(t, service)
	intents := consumeIntents(t, ledger, 10)
	_, err := js.Publish(ctx, "ledger.intents.shop", []byte("{}"))
	require.NoError(t, err)
	intent := receive(t, intents)
	assert.Equal(t, "shop", intent.Source)
	require.NoError(t, intent.Ack())

	for _, feed := range Feeds() {
		relayAll(t, ledger, feed, notices(feed, 1, 3))
		subscription, err := ledger.Subscribe(ctx, feed, "shop", "")
		require.NoError(t, err)
		consumer, err := js.Consumer(ctx, subscription.Stream, subscription.Consumer)
		require.NoError(t, err)
		batch, err := consumer.Fetch(3)
		require.NoError(t, err)
		for _, want := range notices(feed, 1, 3) {
			msg := receive(t, batch.Messages())
			assert.Equal(t, want.Subject, msg.Subject())
			require.NoError(t, msg.DoubleAck(ctx))
		}
	}
}

func TestReadersReadTheLog(t *testing.T) {
	t.Parallel()
	s, ledger := guarded(t)
	_, err := ledger.Append(t.Context(), firstWrites(t, 0, 3)...)
	require.NoError(t, err)
	for _, user := range []string{"auditor", "projector"} {
		reader := open(t, s.as(t, user))
		page := pager{wire: reader.wire, stream: streamLog}
		direct, err := page.fetch(t.Context(), 0, pageRecords)
		require.NoError(t, err)
		assert.Len(t, direct, 3)
		assert.Len(t, readAll(t, reader), 3)
		history, err := reader.Load(t.Context(), entity(1), Tip{})
		require.NoError(t, err)
		assert.Len(t, history, 1)
		assert.Equal(t, Sequence(3), receive(t, follow(t, reader, 2)).Sequence)
	}
}

func TestAReplyCannotBeSteeredIntoAStream(t *testing.T) {
	t.Parallel()
	s, ledger := guarded(t)
	ctx := t.Context()
	extend(t, ledger, Tip{}, entity(1))
	relayAll(t, ledger, FeedOutcomes, notices(FeedOutcomes, 1, 1))
	_, err := ledger.Subscribe(ctx, FeedOutcomes, "shop", "")
	require.NoError(t, err)
	before := lastSequences(ctx, t, s)

	for _, request := range []struct{ user, subject, body string }{
		{"service", "ledger.api.get", "{}"},
		{"service", "$JS.API.CONSUMER.MSG.NEXT.LEDGER_OUTCOMES.shop", `{"batch":1,"no_wait":true}`},
		{"service", "$JS.API.CONSUMER.INFO.LEDGER_OUTCOMES.shop", ""},
		{"support", "ledger.api.get", "{}"},
		{"operator1", "ledger.api.get", "{}"},
		{"auditor", "$JS.API.DIRECT.GET.LEDGER", `{"seq":1}`},
		{"projector", "$JS.API.STREAM.MSG.GET.LEDGER", `{"seq":1}`},
	} {
		nc := s.as(t, request.user, quiet)
		targets := []string{entitySubject(entity(2)), prefixOutcomes + "x.y", prefixFulfilments + "x", prefixMarks + "x"}
		if request.user != "service" {
			targets = append(targets, prefixIntents+"x")
		}
		for _, target := range targets {
			header := nats.Header{"Nats-Trace-Dest": {target}}
			require.NoError(t, nc.PublishRequest(request.subject, target, []byte(request.body)))
			require.NoError(t, nc.PublishMsg(&nats.Msg{Subject: "ledger.api.get", Header: header}))
		}
		// Once an honest request is answered, so are those before it.
		ask(t, nc, &nats.Msg{Subject: request.subject, Data: []byte(request.body)})
	}
	extend(t, ledger, Tip{}, entity(3))
	before[streamLog]++
	assert.Equal(t, before, lastSequences(ctx, t, s))
}

func lastSequences(ctx context.Context, t *testing.T, s store) map[string]uint64 {
	t.Helper()
	last := map[string]uint64{}
	for _, stream := range layout {
		info, err := s.wire.info(ctx, stream.name)
		require.NoError(t, err)
		last[stream.name] = info.State.LastSeq
	}
	return last
}

func TestNotEvenTheAdministratorPurgesOrDeletesARecord(t *testing.T) {
	t.Parallel()
	s, ledger := guarded(t)
	extend(t, ledger, Tip{}, entity(1))
	js := jetStream(t, s.as(t, "admin"))
	stream, err := js.Stream(t.Context(), streamLog)
	require.NoError(t, err)
	require.Error(t, stream.Purge(t.Context()))
	require.ErrorIs(t, stream.DeleteMsg(t.Context(), 1), jetstream.ErrMsgDeleteUnsuccessful)
	assert.Len(t, readAll(t, ledger), 1)
}

func TestEveryStreamHasItsRights(t *testing.T) {
	t.Parallel()
	s := start(t, embedded.Options{ConfigFile: "../nats.conf"})
	for _, stream := range layout {
		writer := "ledger"
		if stream.role == roleQueue {
			writer = "service"
		}
		for _, user := range users[:7] {
			refused := denied(t, s, user, func(nc *nats.Conn) error { return nc.Publish(stream.prefix+"x", nil) })
			assert.Equal(t, user != writer, refused, "nats.conf must let %s alone publish to %s>, and %s is wrong", writer, stream.prefix, user)
		}
	}
}

func TestAFrozenLedgerIsLeftBehind(t *testing.T) {
	t.Parallel()
	s, _ := guarded(t)
	// It subscribes as a ledger does, and then answers nothing, not even a ping.
	frozen, err := new(net.Dialer).DialContext(t.Context(), "tcp", s.options.Listen)
	require.NoError(t, err)
	defer frozen.Close()
	_, err = fmt.Fprintf(frozen, `CONNECT {"user":"ledger","pass":%q,"headers":true}`+"\r\nSUB ledger.api.get q 1\r\nPING\r\n", password("ledger"))
	require.NoError(t, err)
	require.NoError(t, frozen.SetReadDeadline(time.Now().Add(patience)))
	heard, err := io.ReadAll(frozen)
	require.NoError(t, err)
	assert.Contains(t, string(heard), "Stale Connection")

	service := s.as(t, "service")
	for range 20 {
		assert.Equal(t, "caller=service", ask(t, service, &nats.Msg{Subject: "ledger.api.get"}))
	}
}

func TestALongImportIsStillAnswered(t *testing.T) {
	t.Parallel()
	config := must(server.ProcessConfigFile("../nats.conf"))
	account := config.Accounts[slices.IndexFunc(config.Accounts, func(a *server.Account) bool { return a.Name == "LEDGER" })]
	assert.Equal(t, 24*time.Hour, must(account.ServiceExportResponseThreshold("ledger.api.>")))
}
