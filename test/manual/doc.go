// Package manual tests the documentation: it runs the commands of the README and of
// docs/live.md as they stand, and the files in deploy/ as far as that needs no container engine.
package manual
