package memory

// GrowStack gives a new goroutine the stack that serving a payment takes. Go doubles a stack
// whenever it is too small, and each doubling costs more the deeper the calls then are.
func GrowStack() { useStack(0) }

// useStack has a frame that makes a stack 32 KiB. The index keeps the compiler from dropping it.
//
//go:noinline
func useStack(index int) byte {
	if index == 0 {
		return 0
	}
	var frame [16 << 10]byte
	frame[index] = 1
	return frame[index/2]
}
