package main

import (
	"io"
	"net/http"
	"strconv"
)

// serveHTTP answers GET / as plait's http sample does. It sets no time limits, which would cost it timers.
func serveHTTP(port int) float64 {
	plainText := []string{"text/plain"}
	greet := func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Type"] = plainText
		_, _ = io.WriteString(w, "Hello, world!\n")
	}
	panic(http.ListenAndServe("127.0.0.1:"+strconv.Itoa(port), http.HandlerFunc(greet)))
}
