// The workloads beyond the scheduler's core: unusual shapes, cancellation, and the remaining locks and signals.
package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

func init() {
	for name, each := range map[string]workload{
		"large-frames":    {200_000, "ns/task", largeFrames},
		"deep-calls":      {1000, "ns/call", deepCalls},
		"deep-waits":      {100, "ns/yield", deepWaits},
		"scatter":         {300_000, "ns/task", scatter},
		"join":            {500_000, "ns/task", join},
		"promise":         {500_000, "ns/value", join},
		"exceptions":      {30_000, "ns/throw", panics},
		"propagate":       {100_000, "ns/error", returnedErrors},
		"task-local":      {1_000_000, "ns/value", contextValues},
		"timeouts-unused": {500_000, "ns/time-out", timeoutsUnused},
		"timed-pingpong":  {500_000, "ns/round", timedPingpong},
		"timeouts-fire":   {100_000, "cpu-ns/task", timeoutsFire},
		"timeouts-unwind": {100_000, "cpu-ns/task", timeoutsUnwind},
		"cancel":          {1_000_000, "ns/task", cancelMany},
		"when-all":        {200_000, "ns/pair", both},
		"race":            {100_000, "ns/pair", either},
		"race-unwind":     {100_000, "ns/pair", either},
		"large-messages":  {300_000, "ns/message", largeMessages},
		"semaphore":       {1_000_000, "ns/permit", permits},
		"shared-mutex":    {4_000_000, "ns/lock", mostlyRead},
		"barrier":         {1_000_000, "ns/arrival", meetings},
		"condition":       {1_000_000, "ns/turn", takeTurns},
		"broadcast":       {4_000_000, "ns/delivery", func(n int) float64 { return deliveries(n, 256) }},
		"watch":           {1_000_000, "ns/delivery", func(n int) float64 { return deliveries(n, 1) }},
		"trickle":         {100, "cpu-ns/wake", trickle},
		"blocking":        {200_000, "ns/call", shortBlockingCalls},
		"once":            {20_000_000, "ns/call", initialisedOnce},
		"pinned":          {10_000, "ns/round", func(n int) float64 { runtime.LockOSThread(); return pingpong(n) }},
		"copy":            {10_000, "ns/chunk", relay},
		"lines":           {2_000_000, "ns/line", lines},
		"processes":       {200, "us/process", childProcesses},
	} {
		workloads[name] = each
	}
}

func inTurn(n int, round func(i int)) float64 {
	return perItem(n, func() {
		for i := 0; i < n; i++ {
			round(i)
		}
	})
}

func roundsIn100Tasks(n int, round func(i int)) float64 {
	return perItem(n, func() { each(100, func(int) { inTurn(n/100, round) }) })
}

func keepBuffer(index int) {
	var buffer [8192]byte
	buffer[index%8192] = 1
	runtime.Gosched()
	check(buffer[index%8192] == 1 && buffer[(index+1)%8192] == 0)
}

func largeFrames(n int) float64 { return inTurn((n+99)/100, func(int) { each(100, keepBuffer) }) / 100 }

func descend(levels, yields int) int {
	if levels > 0 {
		return 1 + descend(levels-1, yields)
	}
	for i := 0; i < yields; i++ {
		runtime.Gosched()
	}
	return 0
}

func deepCalls(depth int) float64 {
	return inTurn(1+5_000_000/depth, func(int) { check(descend(depth, 1) == depth) }) / float64(depth)
}

func deepWaits(depth int) float64 {
	return perItem(100_000, func() { check(descend(depth, 100_000) == depth) })
}

func scatter(n int) float64 {
	output := make([]uint32, n)
	return perItem(n, func() {
		each(n, func(i int) {
			seed := uint32(i)
			for step := uint32(0); step < 100; step++ {
				seed = (seed^seed>>15)*2654435761 + step
			}
			output[i] = seed | 1
		})
	})
}

func spawnAndJoin(i int) {
	result := make(chan int, 1)
	go func() { result <- i }()
	check(<-result == i)
}

func join(n int) float64 { return inTurn(n, spawnAndJoin) }

func panicFrom(levels int) {
	if levels == 1 {
		panic("expected")
	}
	panicFrom(levels - 1)
}

func panics(n int) float64 {
	return inTurn(n, func(int) {
		defer func() { check(recover() != nil) }()
		panicFrom(3)
	})
}

//go:noinline
func failFrom(levels int) error {
	if levels == 1 {
		return errors.New("expected")
	}
	return failFrom(levels - 1)
}

func returnedErrors(n int) float64 { return inTurn(n, func(int) { check(failFrom(3) != nil) }) }

type requestKey struct{}

//go:noinline
func request(ctx context.Context) int { return ctx.Value(requestKey{}).(int) }

func contextValues(n int) float64 {
	return inTurn(n, func(i int) { check(request(context.WithValue(context.Background(), requestKey{}, i)) == i) })
}

func timeoutsUnused(n int) float64 {
	return roundsIn100Tasks(n, func(int) {
		ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
		runtime.Gosched()
		check(ctx.Err() == nil)
		cancel()
	})
}

func timedPingpong(n int) float64 {
	ping, pong := answerer()
	limit := time.NewTimer(time.Hour)
	return inTurn(n, func(i int) {
		ping <- i
		limit.Reset(30 * time.Second)
		select {
		case v := <-pong:
			check(v == i+1)
		case <-limit.C:
			check(false)
		}
	})
}

func timeoutsFire(n int) float64 {
	each(n, func(i int) {
		select {
		case <-make(chan struct{}):
		case <-time.After(sleeperSpan(i)):
		}
	})
	return cpuNanoseconds() / float64(n)
}

func silence(ctx context.Context) error {
	select {
	case <-make(chan struct{}):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func timeoutsUnwind(n int) float64 {
	each(n, func(i int) {
		ctx, cancel := context.WithTimeout(context.Background(), sleeperSpan(i))
		defer cancel()
		check(silence(ctx) != nil)
	})
	return cpuNanoseconds() / float64(n)
}

func cancelMany(n int) float64 {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var started atomic.Int64
	var group sync.WaitGroup
	group.Add(n)
	for i := 0; i < n; i++ {
		go func() {
			defer group.Done()
			started.Add(1)
			select {
			case <-time.After(time.Hour):
				check(false)
			case <-ctx.Done():
			}
		}()
	}
	for started.Load() < int64(n) {
		time.Sleep(time.Millisecond)
	}
	return perItem(n, func() { cancel(); group.Wait() })
}

func both(n int) float64 {
	return roundsIn100Tasks(n, func(int) {
		var other sync.WaitGroup
		other.Add(1)
		go func() { runtime.Gosched(); other.Done() }()
		runtime.Gosched()
		other.Wait()
	})
}

func either(n int) float64 {
	return roundsIn100Tasks(n, func(int) {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		each(2, func(side int) {
			if side == 0 {
				runtime.Gosched()
			} else {
				check(silence(ctx) != nil)
			}
			cancel()
		})
	})
}

func largeMessages(n int) float64 {
	pages := make(chan [512]int, 64)
	go func() {
		for sent := [512]int{}; sent[511] < n; sent[511]++ {
			pages <- sent
		}
	}()
	return inTurn(n, func(i int) { check((<-pages)[511] == i) })
}

func permits(n int) float64 {
	places := make(chan struct{}, 8)
	return roundsIn100Tasks(n, func(int) {
		places <- struct{}{}
		runtime.Gosched()
		<-places
	})
}

func mostlyRead(n int) float64 {
	var lock sync.RWMutex
	writes := 0
	return roundsIn100Tasks(n, func(i int) {
		if i%100 == 0 {
			lock.Lock()
			writes++
			lock.Unlock()
		} else {
			lock.RLock()
			check(writes > i/100)
			lock.RUnlock()
		}
	})
}

func meetings(n int) float64 {
	all := sync.NewCond(new(sync.Mutex))
	arrivals := 0
	return roundsIn100Tasks(n, func(int) {
		all.L.Lock()
		if arrivals++; arrivals%100 == 0 {
			all.Broadcast()
		} else {
			all.Wait()
		}
		all.L.Unlock()
	})
}

func takeTurns(n int) float64 {
	changed := sync.NewCond(new(sync.Mutex))
	turn := 0
	return perItem(n, func() {
		each(2, func(side int) {
			for mine := side; mine < n; mine += 2 {
				changed.L.Lock()
				for turn != mine {
					changed.Wait()
				}
				turn++
				changed.Signal()
				changed.L.Unlock()
			}
		})
	})
}

func initialisedOnce(n int) float64 {
	var first sync.Once
	runs := 0
	return perItem(n, func() {
		each(100, func(int) {
			for i := 0; i < n/100; i++ {
				first.Do(func() { runs++; check(runs == 1) })
			}
		})
	})
}

// deliveries gives each of 16 subscribers a channel, since Go has no broadcast.
func deliveries(n, burst int) float64 {
	var subscribers [16]chan int
	var read sync.WaitGroup
	for i := range subscribers {
		in := make(chan int, burst)
		subscribers[i] = in
		go func() {
			for expected := 0; ; expected++ {
				check(<-in == expected)
				if (expected+1)%burst == 0 {
					read.Done()
				}
			}
		}()
	}
	return inTurn(1+(n-1)/16/burst, func(round int) {
		read.Add(16)
		for i := 0; i < burst; i++ {
			for _, out := range subscribers {
				out <- round*burst + i
			}
		}
		read.Wait()
	}) / float64(16*burst)
}

func trickle(n int) float64 {
	before := cpuNanoseconds()
	inTurn(n, func(i int) { time.Sleep(2 * time.Millisecond); spawnAndJoin(i) })
	return (cpuNanoseconds() - before) / float64(n)
}

// shortBlockingCalls uses Syscall, which marks the call as one that may block; syscall.Getppid does not.
func shortBlockingCalls(n int) float64 {
	return inTurn(n, func(int) {
		_, _, failure := syscall.Syscall(syscall.SYS_GETPPID, 0, 0, 0)
		check(failure == 0)
	})
}

func connection(descriptor int) net.Conn {
	file := os.NewFile(uintptr(descriptor), "")
	defer file.Close()
	conn, err := net.FileConn(file)
	check(err == nil)
	return conn
}

func socketPair() (near, far net.Conn) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	check(err == nil)
	return connection(pair[0]), connection(pair[1])
}

func relay(n int) float64 {
	source, in := socketPair()
	out, sink := socketPair()
	sent, chunk := make([]byte, 65536), make([]byte, 65536)
	go inTurn(n, func(int) { source.Write(sent) })
	go io.Copy(out, in)
	return inTurn(n, func(int) {
		_, err := io.ReadFull(sink, chunk)
		check(err == nil)
	})
}

func lines(n int) float64 {
	near, far := socketPair()
	in, out := bufio.NewReaderSize(near, 65536), bufio.NewWriterSize(far, 16384)
	go func() {
		line := strings.Repeat("x", 63) + "\n"
		inTurn(n, func(int) { out.WriteString(line) })
		check(out.Flush() == nil)
	}()
	return inTurn(n, func(int) {
		line, _ := in.ReadString('\n')
		check(len(line) == 64)
	})
}

func childProcesses(n int) float64 {
	return inTurn(n, func(int) {
		child := exec.Cmd{Path: "/bin/true", Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
		check(child.Run() == nil)
	}) / 1e3
}
