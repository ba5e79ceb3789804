//go:build go1.23

package main

import "iter"

func init() {
	workloads["generator"] = workload{3_000_000, "ns/value", func(n int) float64 {
		next, stop := iter.Pull(func(yield func(int) bool) {
			for i := 0; yield(i); i++ {
			}
		})
		defer stop()
		return inTurn(n, func(i int) {
			value, _ := next()
			check(value == i)
		})
	}}
}
