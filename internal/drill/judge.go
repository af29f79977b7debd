package drill

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
)

func (p *play) id() events.OperationID {
	return events.NewOperationID(p.server.Identity().Space(), p.intent.OrderID, p.intent.Type, p.intent.Reference, 0)
}

func (p *play) key(step events.Step) events.Key { return p.id().Key(events.CallID{Step: step}) }

func (p *play) steps() []events.Step {
	if p.intent.Type == events.KindPayment && p.provider.Contract().TwoStep {
		return []events.Step{events.StepCreate, events.StepExecute}
	}
	return []events.Step{events.StepExecute}
}

func (p *play) call(step events.Step) providers.Call {
	target := providers.Target{Operation: p.id(), Intent: p.intent}
	target.Payment = providers.Payment{Operation: p.payment.ID, Intent: p.Payment, Reference: p.payment.ProviderReference}
	if p.intent.Type == events.KindPayment {
		if step == events.StepExecute && p.provider.Contract().TwoStep {
			target.Reference = p.op.ProviderReference
		}
		target.Payment = providers.Payment{Operation: target.Operation, Intent: p.intent, Reference: target.Reference}
	}
	return providers.Call{Target: target, Step: step}
}

// classifications reads every reply that the provider gave, those that the ledger never saw included.
func (p *play) classifications() (all []events.Classification) {
	for _, step := range p.steps() {
		for _, seen := range p.proxy.seen(p.key(step)) {
			all = append(all, p.provider.Classify(p.call(step), seen.reply))
		}
	}
	return all
}

// effects lists the objects that the provider made of the operation, by its replies, its webhooks and a status query.
func (p *play) effects(ctx context.Context) []events.Reference {
	var findings []events.Finding
	for _, classification := range p.classifications() {
		findings = append(findings, classification.Findings...)
	}
	if p.mailbox != nil {
		held, _ := p.mailbox.about(p.id())
		for _, webhook := range held {
			for _, receipt := range webhook.receipts {
				findings = append(findings, receipt.Findings...)
			}
		}
	}
	if p.op.ID != "" {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		// The first call's target has no reference, so the provider is searched for every payment of ours.
		findings = append(findings, p.provider.Query(ctx, p.proxy.upstream, p.call(p.steps()[0]).Target).Findings...)
	}
	effects := []events.Reference{}
	for _, finding := range findings {
		if finding.Kind == p.intent.Type && finding.Reference != "" && !slices.Contains(effects, finding.Reference) {
			effects = append(effects, finding.Reference)
		}
	}
	return effects
}

func (p *play) judge(effects []events.Reference) error {
	if len(effects) != 1 {
		return fmt.Errorf("the provider made %d of one %s", len(effects), p.intent.Type)
	}
	for _, c := range p.classifications() {
		switch {
		case p.changed:
		case c.Class == events.ClassFailed:
			return fmt.Errorf("a repeat of a request that succeeded was answered as a failure (%s)", c.Rule)
		case c.Advice == events.AdviceStop:
			return errors.New("a repeat was performed anew or refused, not answered as the first was (" + string(c.Rule) + ")")
		}
	}
	return nil
}
