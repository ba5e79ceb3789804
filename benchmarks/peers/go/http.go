package main

import (
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"
)

// allowHTTP2 adds HTTP/2 without TLS to a server, where this version of Go has that.
var allowHTTP2 = func(*http.Server) {}

// serveHTTP answers as benchmarks/web/main.cpp does. It sets no time limits, which would cost it timers.
func serveHTTP(port int) float64 {
	plainText := []string{"text/plain"}
	answer := func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" {
			w.Header()["Content-Type"] = plainText
			_, _ = io.WriteString(w, "Hello, world!\n")
			return
		}
		route, amount, _ := strings.Cut(r.URL.Path[1:], "/")
		span := time.Duration(number(amount)) * time.Millisecond
		if route == "block" {
			time.Sleep(span)
		} else {
			for start := time.Now(); time.Since(start) < span; {
			}
		}
		w.WriteHeader(http.StatusNoContent)
	}
	server := http.Server{Addr: "127.0.0.1:" + strconv.Itoa(port), Handler: http.HandlerFunc(answer)}
	allowHTTP2(&server)
	panic(server.ListenAndServe())
}

// fetchHTTP takes the URL and the number of tasks as its further arguments, and keeps a connection for each.
func fetchHTTP(requests int) float64 {
	url, tasks := os.Args[4], number(os.Args[5])
	client := http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: tasks}}
	return perItem(requests, func() {
		each(tasks, func(int) {
			for i := 0; i < requests/tasks; i++ {
				reply, err := client.Get(url)
				check(err == nil && reply.StatusCode == http.StatusOK)
				_, err = io.Copy(io.Discard, reply.Body)
				check(err == nil && reply.Body.Close() == nil)
			}
		})
	})
}
