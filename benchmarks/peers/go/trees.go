// The trees of benchmarks/support/trees.hpp that spawn. Go has no lighter way to fork than a goroutine.

package main

import "sync"

func init() {
	workloads["skynet-spawns"] = workload{1_000_000, "ns/leaf", skynet}
	workloads["fib-spawns"] = workload{3_000_000, "ns/leaf", fibSpawns}
}

func subtree(first, leaves int) int {
	if leaves == 1 {
		return first
	}
	var sums [10]int
	each(10, func(i int) { sums[i] = subtree(first+i*leaves/10, leaves/10) })
	total := 0
	for _, s := range sums {
		total += s
	}
	return total
}

func skynet(n int) float64 { return perItem(n, func() { check(subtree(0, n) == n*(n-1)/2) }) }

func fib(n int) int {
	if n < 2 {
		return n
	}
	var first struct {
		sync.WaitGroup
		value int
	}
	first.Add(1)
	go func() { first.value = fib(n - 1); first.Done() }()
	second := fib(n - 2)
	first.Wait()
	return first.value + second
}

// fibSpawns computes the first Fibonacci number whose tree of calls has at least that many leaves.
func fibSpawns(leastLeaves int) float64 {
	root, expected, leaves := 0, 0, 1
	for leaves < leastLeaves {
		root, expected, leaves = root+1, leaves, leaves+expected
	}
	return perItem(leaves, func() { check(fib(root) == expected) })
}
