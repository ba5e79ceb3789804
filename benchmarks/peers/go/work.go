// The workloads whose tasks compute or block for a known time.

package main

import (
	"crypto/tls"
	"encoding/binary"
	"io"
	"math"
	"net"
	"os"
	"runtime"
	"sort"
	"strconv"
	"sync/atomic"
	"time"
)

func init() {
	for _, stages := range []int{2, 3, 4} {
		stages := stages
		run := func(n int) float64 { return pipeline(stages, n) }
		workloads["pipeline-"+strconv.Itoa(stages)] = workload{1000, "ns/item", run}
	}
	workloads["marked-calls"] = workload{200, "ns/call", markedCalls}
	workloads["hog-work"] = workload{2, "ns/us", hogWork}
	workloads["fan-out"] = workload{1, "us-p50", func(n int) float64 { return fanOut(n, bounce) }}
	workloads["fan-out-hog"] = workload{1, "us-p50", func(n int) float64 { return fanOut(n, spin) }}
	workloads["mixed"] = workload{0, "", func(port int) float64 { return serve(listen(port), answerMixed) }}
	workloads["mixed-tls"] = workload{0, "", serveMixedTLS}
}

// compute runs the same chain of multiplications as its namesake in benchmarks/support.
//
//go:noinline
func compute(steps uint32) uint64 {
	value := uint64(steps)
	for i := uint32(0); i < steps; i++ {
		value = value*6364136223846793005 + 1442695040888963407
	}
	return value
}

// stepsFor returns the argument for which compute takes that long on a CPU of its own.
func stepsFor(nanoseconds int) uint32 {
	const steps = 50_000
	best := math.MaxFloat64
	for round := 0; round < 100; round++ {
		best = math.Min(best, perItem(steps, func() { compute(steps) }))
	}
	return uint32(float64(nanoseconds) / best)
}

// hogWork returns the nanoseconds that the processors had for each microsecond that the loops of hog computed.
func hogWork(perProc int) float64 {
	steps := stepsFor(100_000)
	var microseconds atomic.Int64
	lateness(perProc, func(until time.Time) {
		for ; time.Now().Before(until); microseconds.Add(100) {
			compute(steps)
		}
	})
	return 2e9 * float64(runtime.GOMAXPROCS(0)) / float64(microseconds.Load())
}

func pipeline(stages, workNanoseconds int) float64 {
	steps, items := stepsFor(workNanoseconds), 1+300_000_000/(stages*(workNanoseconds+100))
	links := make([]chan int, stages-1)
	for i := range links {
		links[i] = make(chan int, 64)
	}
	return perItem(items, func() {
		each(stages, func(stage int) {
			for item := 0; item < items; item++ {
				if stage > 0 {
					check(<-links[stage-1] == item)
				}
				compute(steps)
				if stage < stages-1 {
					links[stage] <- item
				}
			}
		})
	})
}

func markedCalls(microseconds int) float64 {
	var count atomic.Int64
	start := time.Now()
	each(64, func(int) {
		for time.Since(start) < 500*time.Millisecond {
			blockThread(time.Duration(microseconds) * time.Microsecond)
			count.Add(1)
		}
	})
	perCall := float64(time.Since(start)) / float64(count.Load())
	alsoReport(1e9/perCall, "calls/s")
	return perCall
}

// bounce keeps two goroutines waking each other.
func bounce(until time.Time) {
	for ping, pong := answerer(); time.Now().Before(until); <-pong {
		ping <- 0
	}
}

func fanOut(perProc int, nuisance func(time.Time)) float64 {
	until := time.Now().Add(time.Second)
	for i := 0; i < perProc*runtime.GOMAXPROCS(0); i++ {
		go nuisance(until)
	}
	var taken []float64
	for time.Now().Before(until) {
		taken = append(taken, perItem(1000, func() { each(100, func(int) { time.Sleep(time.Millisecond) }) }))
	}
	sort.Float64s(taken)
	alsoReport(taken[len(taken)*99/100], "us-p99")
	return taken[len(taken)/2]
}

// answerMixed speaks the protocol of benchmarks/support/mixed.hpp. Go marks every system call itself.
func answerMixed(client net.Conn) {
	var request [12]byte
	for {
		if _, err := io.ReadFull(client, request[:]); err != nil {
			return
		}
		compute(binary.LittleEndian.Uint32(request[0:]))
		if microseconds := binary.LittleEndian.Uint32(request[4:]); microseconds != 0 {
			blockThread(time.Duration(microseconds) * time.Microsecond)
		}
		if _, err := client.Write(request[:]); err != nil {
			return
		}
	}
}

func serveMixedTLS(port int) float64 {
	identity, err := tls.LoadX509KeyPair(os.Getenv("CERTIFICATE"), os.Getenv("CERTIFICATE"))
	check(err == nil)
	return serve(tls.NewListener(listen(port), &tls.Config{Certificates: []tls.Certificate{identity}}), answerMixed)
}
