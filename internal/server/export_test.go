package server

import "github.com/opledger/opledger/internal/engine"

// EngineStatus is what the gauges are read from.
func (s *Server) EngineStatus() engine.Status { return s.engine.Status() }
