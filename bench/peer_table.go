package main

import (
	"context"
	"errors"
	"net/http"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/opledger/opledger/events"
)

const (
	createTable = `CREATE TABLE operations (
		order_id text PRIMARY KEY, idempotency_key text NOT NULL, amount bigint NOT NULL, currency text NOT NULL,
		customer text NOT NULL, payment_method text NOT NULL, state text NOT NULL, provider_reference text,
		created_at timestamptz NOT NULL DEFAULT now(), updated_at timestamptz NOT NULL DEFAULT now())`
	insertOperation = `INSERT INTO operations (order_id, idempotency_key, amount, currency, customer, payment_method, state)
		VALUES ($1, $2, $3, $4, $5, $6, 'pending')`
	updateOperation = `UPDATE operations SET state = $2, provider_reference = $3, updated_at = now() WHERE order_id = $1`
)

// serveTable is the least that a team would write: insert, call, update. No
// connection is held during the call.
func serveTable(ctx context.Context, args []string) error {
	address, database, provider := args[0], args[1], adyen{keepAlive(), args[2]}
	pool, err := pgxpool.New(ctx, database)
	if err != nil {
		return err
	}
	defer pool.Close()
	if _, err := pool.Exec(ctx, createTable); err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /webhooks", func(w http.ResponseWriter, r *http.Request) {
		if err := takeWebhook(r, pool); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	})
	return servePeer(address, mux, func(intent events.Intent) (outcome, error) {
		id, key := string(intent.OrderID), uuid.NewString()
		_, err := pool.Exec(ctx, insertOperation, id, key, int64(intent.Amount), string(intent.Currency), intent.Customer, intent.PaymentMethod)
		if err != nil {
			return outcome{}, err
		}
		result, err := provider.charge(ctx, key, intent)
		if err != nil {
			return outcome{}, err
		}
		_, err = pool.Exec(ctx, updateOperation, id, string(result.State), result.ProviderReference)
		return result, err
	})
}

// takeWebhook updates the payment's row, and keeps nothing else of the webhook.
func takeWebhook(r *http.Request, pool *pgxpool.Pool) error {
	approved, err := readWebhook(r)
	if err != nil {
		return err
	}
	result, err := pool.Exec(r.Context(), updateOperation, approved.MerchantReference, string(events.StateSucceeded), approved.PSPReference)
	if err == nil && result.RowsAffected() != 1 {
		err = errors.New("the webhook matches no payment")
	}
	return err
}
