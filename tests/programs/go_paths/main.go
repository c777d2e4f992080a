// Spends the given milliseconds of CPU time in each of several kinds of work, or in those that are named. Each kind has a function
// busyX, and the path to that is printed as runtime.Callers gives it, outermost first.
package main

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

var (
	duration time.Duration
	printed  sync.Map
	sum      int
	kept     []byte
	nowhere  *int
)

// Prints its caller's path, once.
//
//go:noinline
func plant(name string) {
	if _, known := printed.LoadOrStore(name, true); known {
		return
	}
	pcs := make([]uintptr, 64)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs)])
	var path []string
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		path = append([]string{frame.Function}, path...)
	}
	fmt.Println(withCFrames(strings.Join(path, ";")))
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func repeat(work func()) {
	for end := cpuTime() + duration; cpuTime() < end; {
		for i := 0; i < 16; i++ {
			work()
		}
	}
}

//go:noinline
func spin(rounds int) {
	for i := 0; i < rounds; i++ {
		sum += i
	}
}

//go:noinline
func busyInlined() { plant("inlined"); spin(20000) }

func inner()         { busyInlined() }
func outer[T any](T) { inner() }
func (shop) serve()  { outer(1) }

type shop struct{ a, b int }

// A call through this goes through a wrapper.
var server interface{ serve() } = &shop{}

//go:noinline
func busyAllocating() {
	plant("allocating")
	for i := 0; i < 20; i++ {
		kept = make([]byte, 40000)
	}
}

//go:noinline
func descend(depth int) int {
	var room [64]int
	room[depth%64] = depth
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + room[7]
}

//go:noinline
func busyGrowing(done chan int) { plant("growing"); done <- descend(40) }

//go:noinline
func busyWithClock() {
	plant("clock")
	for i := 0; i < 1000; i++ {
		sum += time.Now().Nanosecond()
	}
}

//go:noinline
func busyWithSignals() {
	plant("signals")
	for i := 0; i < 100; i++ {
		syscall.Tgkill(os.Getpid(), syscall.Gettid(), syscall.SIGURG)
	}
}

//go:noinline
func busyPanicking() {
	plant("panicking")
	defer func() { _ = recover(); spin(1000) }()
	sum += *nowhere
}

var kinds = map[string]func(){
	"inlined":    func() { server.serve() },
	"allocating": busyAllocating,
	"growing":    func() { done := make(chan int); go busyGrowing(done); <-done },
	"clock":      busyWithClock,
	"signals":    busyWithSignals,
	"panicking":  busyPanicking,
}

func main() {
	duration, _ = time.ParseDuration(os.Args[1] + "ms")
	for name, work := range kinds {
		if len(os.Args) == 2 || strings.Contains(strings.Join(os.Args[2:], " "), name) {
			repeat(work)
		}
	}
}
