package main

// void c_outer(void);
// void c_calls_back(void);
// void c_starts_thread(void);
// void c_waits(void);
import "C"

import (
	"os"
	"regexp"
)

//go:noinline
func busyInC() { plant("C"); C.c_outer() }

//go:noinline
func busyCalledBack() { plant("callback"); spin(20000); C.c_outer(); busyAllocatingInCallback() }

//go:noinline
func busyAllocatingInCallback() { plant("allocating in callback"); kept = make([]byte, 40000) }

//go:noinline
func busyInCThread() { plant("C thread"); spin(2000000) }

//go:noinline
func busyWaiting() { plant("waiting"); C.c_waits() }

//export calledBack
func calledBack() { busyCalledBack() }

//export calledInThread
func calledInThread() { busyInCThread() }

func init() {
	kinds["cgo"] = busyInC
	kinds["callback"] = func() { C.c_calls_back() }
	kinds["thread"] = func() { C.c_starts_thread() }
	if os.Args[len(os.Args)-1] == "waiting" {
		kinds["waiting"] = busyWaiting
	}
}

// Go's own stacks leave out C's frames.
func withCFrames(path string) string {
	path = regexp.MustCompile(`runtime.cgocall;(runtime.systemstack_switch;)?runtime.cgocallback;`).ReplaceAllString(
		path, "runtime.cgocall;runtime.asmcgocall;c_calls_back;calledBack;crosscall2;runtime.cgocallback;")
	return regexp.MustCompile(`^runtime.goexit;runtime.cgocallback;`).ReplaceAllString(
		path, "clone;start_thread;c_thread;calledInThread;crosscall2;runtime.cgocallback;")
}
