"""The client against other people's servers."""
import os
import random
import shutil
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from harness import CERTIFICATES, PATIENCE, SAMPLES, run

TEXT = " ".join(map(str, random.choices(range(1000), k=300_000)))

NGINX = """
daemon off; master_process off; pid pid; error_log stderr; events {}
http {
  access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  gzip on; gzip_types *; keepalive_requests 3;
  server {
    listen 127.0.0.1:%d; listen 127.0.0.1:%d http2; listen 127.0.0.1:%d ssl http2;
    ssl_certificate "%s"; ssl_certificate_key "%s"; ssl_protocols TLSv1.2 TLSv1.3;
    root .;
    location /tell { return 200 "$server_protocol $ssl_session_reused;"; }
    location /moved { return 302 /text; }
  }
}
"""

GO = """
package main

import ("fmt"; "io"; "net"; "net/http"; "os")

func main() {
    http.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
        body, _ := io.ReadAll(r.Body)
        fmt.Fprint(w, r.Proto, " ")
        w.(http.Flusher).Flush()
        w.Write(body)
    })
    plain, _ := net.Listen("tcp", "127.0.0.1:0")
    secure, _ := net.Listen("tcp", "127.0.0.1:0")
    fmt.Println(plain.Addr(), secure.Addr())
    go http.Serve(plain, nil)
    panic(http.ServeTLS(secure, nil, os.Args[1], os.Args[2]))
}
"""


def fetch(*arguments: object) -> str:
    return run(SAMPLES / "fetch", "--ca", CERTIFICATES / "root.pem", *arguments)


class FetchTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "text").write_text(TEXT)
        self.identity = (CERTIFICATES / "server.pem", CERTIFICATES / "server.key")

    def test_nginx_is_understood(self) -> None:
        unpacked = Path(__file__).parents[2] / "build/nginx/usr/sbin"
        nginx = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin:{unpacked}")
        if nginx is None:
            self.skipTest("nginx is not installed")
        # While these are bound and do not listen, nginx can bind their ports, and nobody is given one by chance.
        held = [self.enterContext(socket.socket()) for _ in range(3)]
        for each in held:
            each.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            each.bind(("127.0.0.1", 0))
        plain, prior, secure = (each.getsockname()[1] for each in held)
        (self.folder / "conf").write_text(NGINX % (plain, prior, secure, *self.identity))
        server = self.enterContext(subprocess.Popen([nginx, "-p", self.folder, "-c", "conf", "-e", "stderr"]))
        self.addCleanup(server.kill)
        while not (self.folder / "pid").exists():  # It writes that once it listens.
            self.assertIsNone(server.poll())
            time.sleep(0.01)

        for flags, origin, told in (((), f"http://127.0.0.1:{plain}", "HTTP/1.1 ;" * 7),
                                    (("--http2",), f"http://127.0.0.1:{prior}", "HTTP/2.0 ;" * 7),
                                    ((), f"https://127.0.0.1:{secure}", "HTTP/2.0 .;" * 3 + "HTTP/2.0 r;" * 4)):
            self.assertEqual(fetch(*flags, *[origin + "/tell"] * 7), told)
            self.assertTrue(fetch(*flags, origin + "/moved", origin + "/text") == TEXT * 2, origin)

    def test_go_is_understood(self) -> None:
        (self.folder / "main.go").write_text(GO)
        subprocess.run(["go", "build", "main.go"], cwd=self.folder, check=True, timeout=6 * PATIENCE,
                       env={"HOME": str(self.folder), **os.environ, "GOTOOLCHAIN": "local"})
        server = self.enterContext(subprocess.Popen([self.folder / "main", *self.identity], stdout=subprocess.PIPE))
        self.addCleanup(server.kill)
        assert server.stdout
        plain, secure = server.stdout.readline().decode().split()
        for url, version in ((f"http://{plain}/", "HTTP/1.1"), (f"https://{secure}/", "HTTP/2.0")):
            self.assertTrue(fetch("--post", self.folder / "text", url, url) == f"{version} {TEXT}" * 2, url)


if __name__ == "__main__":
    unittest.main()
