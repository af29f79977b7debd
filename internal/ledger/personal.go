package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/personal"
)

// Personal data is encrypted before the aggregate sees it, and decrypted only to
// be sent or shown. So no rule, audit or view can come to depend on it.

// encrypt replaces the personal fields of one of an order's values.
func (l *Ledger) encrypt(ctx context.Context, order events.OrderID, value events.Personal) error {
	for _, field := range value.PersonalFields() {
		if *field.Clear == "" {
			continue
		}
		keys, err := l.dataKeysThat(ctx, func(keys DataKeys) bool { return l.now().Before(keys.newest.Until) })
		if err != nil {
			return err
		}
		*field.Clear, *field.Encrypted = "", keys.ring.Encrypt(keys.newest.ID, order, field.Name, *field.Clear)
	}
	return nil
}

// decrypt undoes encrypt. It fails with personal.ErrUnreadable if a field is erased, and leaves that one empty.
func (l *Ledger) decrypt(ctx context.Context, value events.Personal) error {
	var errs []error
	for _, field := range value.PersonalFields() {
		errs = append(errs, l.decryptField(ctx, field))
	}
	return errors.Join(errs...)
}

func (l *Ledger) decryptField(ctx context.Context, field events.PersonalField) error {
	encrypted := *field.Encrypted
	if encrypted == (events.Encrypted{}) {
		return nil
	}
	*field.Encrypted = events.Encrypted{}
	// Another process may have made a key since this one last looked.
	keys, err := l.dataKeysThat(ctx, func(keys DataKeys) bool { return encrypted.DataKey <= keys.newest.ID })
	if err != nil {
		return err
	}
	if key, _ := keys.ring.Key(encrypted.DataKey); !key.Until.After(l.erasedUntil()) {
		return personal.ErrUnreadable
	}
	*field.Clear, err = keys.ring.Decrypt(encrypted)
	return err
}

// Reveal returns an event with its personal data in clear, less what is erased.
func (l *Ledger) Reveal(ctx context.Context, event events.Event) (events.Event, error) {
	var errs []error
	event = events.EditPersonal(event, func(field events.PersonalField) {
		if err := l.decryptField(ctx, field); !errors.Is(err, personal.ErrUnreadable) {
			errs = append(errs, err)
		}
	})
	return event, errors.Join(errs...)
}

// inClear reports whether a stored value has personal data in clear, as those of format 1 do.
func inClear(value events.Personal) bool {
	return slices.ContainsFunc(value.PersonalFields(), func(field events.PersonalField) bool { return *field.Clear != "" })
}

// checkEncrypted is the last guard before the log, from which nothing can be taken back.
func checkEncrypted(record events.Record) (err error) {
	for _, event := range record.Events {
		events.EditPersonal(event, func(field events.PersonalField) {
			if *field.Clear != "" {
				err = fmt.Errorf("the %s of %s is not encrypted, so it was not stored", field.Name, events.TypeOf(event))
			}
		})
	}
	return err
}
