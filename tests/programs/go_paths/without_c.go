//go:build !cgo

package main

func withCFrames(path string) string { return path }
