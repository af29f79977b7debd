package archive

// Files returns where the archive is kept, so that another can be copied to it.
func (a *Archive) Files() Files { return a.files }
