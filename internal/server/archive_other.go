//go:build !linux

package server

func fleeting(string) bool { return false }
