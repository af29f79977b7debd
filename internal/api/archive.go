package api

import (
	"context"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/internal/ledger"
)

func (s *Service) archive(ctx context.Context, caller ledger.Caller, _ struct{}) (client.LogStatus, error) {
	segment, err := s.Log.Roll(ctx)
	if err != nil {
		return client.LogStatus{}, err
	}
	s.Logger.Info("segment archived on request", "actor", caller.Actor, "first", segment.First, "last", segment.Last)
	return s.logStatus(ctx)
}

func (s *Service) logStatus(ctx context.Context) (client.LogStatus, error) {
	segments, err := s.Log.Segments(ctx)
	status := client.LogStatus{
		Segment: segments.Current, LiveRecords: segments.Live, LiveBytes: segments.LiveBytes,
		Archived: segments.Archived.Last, Unarchived: segments.Unarchived,
	}
	status.Archiving, status.Fault = s.Engine.Archiving()
	return status, err
}
