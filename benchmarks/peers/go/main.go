// The workloads of docs/benchmarks.md on the Go runtime. Usage: go WORKLOAD PROCS [N]
package main

import (
	"fmt"
	"net"
	"os"
	"runtime"
	"sort"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

type workload struct {
	size int
	unit string
	run  func(n int) float64
}

var workloads = map[string]workload{
	"spawn":    {1_000_000, "ns/task", spawn},
	"yield":    {5_000_000, "ns/yield", yield},
	"pingpong": {1_000_000, "ns/round", pingpong},
	"fanin":    {4_000_000, "ns/message", func(n int) float64 { return throughOneChannel(n, 4, 1, 256) }},
	"select":   {2_000_000, "ns/message", selectOfFour},
	"mutex":    {4_000_000, "ns/lock", mutex},
	"sleepers": {500_000, "cpu-ns/task", sleepers},
	"parked":   {500_000, "bytes/task", parked},
	"file":     {200_000, "ns/read", file},
	"hog":      {2, "us-p99", func(n int) float64 { return lateness(n, spin) }},
	"bursts":   {2, "us-p99", func(n int) float64 { return lateness(n, bursts) }},
	"stall":    {4, "us-p99", func(n int) float64 { return lateness(n, block) }},
	"echo":     {0, "", echo},
	"crowded":  {0, "", crowded},
	"http":     {0, "", serveHTTP},
	"fetch":    {0, "ns/request", fetchHTTP},
	"loops":    {4, "cores", loops},
	"blockers": {200, "ms", blockers},

	"many-to-many": {4_000_000, "ns/message", func(n int) float64 { return throughOneChannel(n, 16, 16, 64) }},
	"rendezvous":   {2_000_000, "ns/message", func(n int) float64 { return throughOneChannel(n, 1, 1, 0) }},
	// Go marks every system call itself.
	"blockers-unmarked": {200, "ms", blockers},
}

// extraReadings is printed after the main figure.
var extraReadings string

func alsoReport(figure float64, unit string) { extraReadings += fmt.Sprintf(" %.2f %s", figure, unit) }

func check(ok bool) {
	if !ok {
		panic("wrong result")
	}
}

func perItem(n int, body func()) float64 {
	start := time.Now()
	body()
	return float64(time.Since(start)) / float64(n)
}

func each(tasks int, body func(i int)) {
	var group sync.WaitGroup
	group.Add(tasks)
	for i := 0; i < tasks; i++ {
		go func(i int) { body(i); group.Done() }(i)
	}
	group.Wait()
}

func cpuNanoseconds() float64 {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil)
	return float64(usage.Utime.Nano() + usage.Stime.Nano())
}

// peakResidentBytes avoids getrusage, whose peak starts at that of the process which launched this one.
func peakResidentBytes() float64 {
	status, err := os.ReadFile("/proc/self/status")
	check(err == nil)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	return float64(number(strings.Fields(rest)[0])) * 1024
}

func number(text string) int {
	value, err := strconv.Atoi(text)
	if err != nil || value < 1 {
		fmt.Fprintf(os.Stderr, "%q is not a positive whole number\n", text)
		os.Exit(1)
	}
	return value
}

func spawn(n int) float64 {
	ran := make([]byte, n)
	defer func() {
		for _, r := range ran {
			check(r == 1)
		}
	}()
	return perItem(n, func() { each(n, func(i int) { ran[i]++ }) })
}

func yield(n int) float64 {
	return perItem(n, func() {
		each(1000, func(int) {
			for i := 0; i < n/1000; i++ {
				runtime.Gosched()
			}
		})
	})
}

func answerer() (ping, pong chan int) {
	ping, pong = make(chan int, 1), make(chan int, 1)
	go func() {
		for v := range ping {
			pong <- v + 1
		}
	}()
	return
}

func pingpong(n int) float64 {
	ping, pong := answerer()
	return perItem(n, func() {
		for i := 0; i < n; i++ {
			ping <- i
			check(<-pong == i+1)
		}
	})
}

func sendOnes(out chan<- int, count int) {
	for i := 0; i < count; i++ {
		out <- 1
	}
}

func throughOneChannel(n, senders, receivers, capacity int) float64 {
	messages := make(chan int, capacity)
	share := n / senders / receivers
	return perItem(n, func() {
		for i := 0; i < senders; i++ {
			go sendOnes(messages, share*receivers)
		}
		each(receivers, func(int) {
			total := 0
			for i := 0; i < share*senders; i++ {
				total += <-messages
			}
			check(total == share*senders)
		})
	})
}

func selectOfFour(n int) float64 {
	var in [4]chan int
	return perItem(n, func() {
		for i := range in {
			in[i] = make(chan int, 64)
			go sendOnes(in[i], n/4)
		}
		total := 0
		for i := 0; i < n/4*4; i++ {
			select {
			case v := <-in[0]:
				total += v
			case v := <-in[1]:
				total += v
			case v := <-in[2]:
				total += v
			case v := <-in[3]:
				total += v
			}
		}
		check(total == n/4*4)
	})
}

func mutex(n int) float64 {
	var lock sync.Mutex
	count := 0
	return perItem(n, func() {
		each(100, func(int) {
			for i := 0; i < n/100; i++ {
				lock.Lock()
				count++
				lock.Unlock()
			}
		})
		check(count == n/100*100)
	})
}

func sleeperSpan(index int) time.Duration { return time.Duration(1+index*7919%200) * time.Millisecond }

func sleepers(n int) float64 {
	each(n, func(i int) { time.Sleep(sleeperSpan(i)) })
	return cpuNanoseconds() / float64(n)
}

func parked(n int) float64 {
	before := peakResidentBytes()
	gate := make(chan struct{})
	var started atomic.Int64
	for i := 0; i < n; i++ {
		go func() { started.Add(1); <-gate }()
	}
	for started.Load() < int64(n) {
		time.Sleep(time.Millisecond)
	}
	return (peakResidentBytes() - before) / float64(n)
}

func file(n int) float64 {
	const blocks = 256
	f, err := os.CreateTemp("", "peer")
	check(err == nil)
	defer os.Remove(f.Name())
	_, err = f.Write(make([]byte, blocks*4096))
	check(err == nil)
	return perItem(n, func() {
		buffer := make([]byte, 4096)
		for i := 0; i < n; i++ {
			got, _ := f.ReadAt(buffer, int64(i*7919%blocks*4096))
			check(got == 4096)
		}
	})
}

func spin(until time.Time) {
	for x := uint64(1); time.Now().Before(until) || x == 0; {
		for i := 0; i < 100_000; i++ {
			x = x*6364136223846793005 + 1442695040888963407
		}
	}
}

func bursts(until time.Time) {
	for time.Now().Before(until) {
		spin(time.Now().Add(20 * time.Millisecond))
		time.Sleep(time.Millisecond)
	}
}

// blockThread sleeps in the kernel, as a C library would, and not on a Go timer.
func blockThread(span time.Duration) {
	left := syscall.NsecToTimespec(int64(span))
	for syscall.Nanosleep(&left, &left) == syscall.EINTR {
	}
}

func block(until time.Time) {
	for time.Now().Before(until) {
		blockThread(100 * time.Millisecond)
	}
}

// lateness is the 99th percentile of how late a 1 ms sleep returns beside badly behaved tasks.
func lateness(perProc int, nuisance func(time.Time)) float64 {
	until := time.Now().Add(2 * time.Second)
	for i := 0; i < perProc*runtime.GOMAXPROCS(0); i++ {
		go nuisance(until)
	}
	var late []float64
	for time.Now().Before(until) {
		start := time.Now()
		time.Sleep(time.Millisecond)
		late = append(late, float64(time.Since(start)-time.Millisecond)/1e3)
	}
	sort.Float64s(late)
	return late[len(late)*99/100]
}

func listen(port int) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
	check(err == nil)
	return listener
}

func serve(listener net.Listener, handler func(net.Conn)) float64 {
	for {
		conn, err := listener.Accept()
		check(err == nil)
		go func() {
			defer conn.Close()
			handler(conn)
		}()
	}
}

func echo(port int) float64 {
	return serve(listen(port), func(conn net.Conn) {
		buffer := make([]byte, 16384)
		for {
			got, err := conn.Read(buffer)
			if err != nil {
				return
			}
			if _, err = conn.Write(buffer[:got]); err != nil {
				return
			}
		}
	})
}

func crowded(port int) float64 {
	go func() {
		nuisances := []func(time.Time){spin, block}
		for turn := 0; ; turn++ {
			time.Sleep(50 * time.Millisecond)
			until := time.Now().Add(200 * time.Millisecond)
			for i := 0; i < runtime.GOMAXPROCS(0); i++ {
				go nuisances[turn%2](until)
			}
		}
	}()
	return echo(port)
}

func loops(n int) float64 {
	start, before := time.Now(), cpuNanoseconds()
	each(n, func(int) { spin(start.Add(time.Second)) })
	return (cpuNanoseconds() - before) / float64(time.Since(start))
}

func blockers(n int) float64 {
	return perItem(1, func() { each(n, func(int) { blockThread(50 * time.Millisecond) }) }) / 1e6
}

func main() {
	if len(os.Args) == 2 && os.Args[1] == "--version" {
		fmt.Println("Go", strings.TrimPrefix(runtime.Version(), "go"))
		return
	}
	if len(os.Args) < 3 {
		fmt.Fprintln(os.Stderr, "usage:", os.Args[0], "WORKLOAD PROCS [N]")
		os.Exit(1)
	}
	chosen, known := workloads[os.Args[1]]
	if !known {
		fmt.Println(os.Args[1], "n/a")
		return
	}
	runtime.GOMAXPROCS(number(os.Args[2]))
	if len(os.Args) > 3 {
		chosen.size = number(os.Args[3])
	}
	figure := chosen.run(chosen.size)
	fmt.Printf("%s %.2f %s%s\n", os.Args[1], figure, chosen.unit, extraReadings)
}
