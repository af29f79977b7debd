package sandbox

import "net/http"

func (s *Sandbox) control() http.Handler { return http.NotFoundHandler() }
