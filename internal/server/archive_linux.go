package server

import (
	"path/filepath"

	"golang.org/x/sys/unix"
)

// fleeting reports whether a directory, or the nearest parent that exists, is in memory or in a container's own layer.
func fleeting(dir string) bool {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return filepath.Dir(dir) != dir && fleeting(filepath.Dir(dir))
	}
	return stat.Type == unix.TMPFS_MAGIC || stat.Type == unix.OVERLAYFS_SUPER_MAGIC
}
