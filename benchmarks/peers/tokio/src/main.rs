//! The workloads of docs/benchmarks.md on Tokio. Usage: tokio WORKLOAD PROCS [N]
//! With CURRENT_THREAD in the environment it uses the current-thread scheduler, in place of the multi-thread one.
mod trees;
mod wide;
mod work;

use std::future::Future;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{mpsc, Notify};
use work::Marking::{BlockInPlace, SpawnBlocking};

fn per_item(start: Instant, n: usize) -> f64 {
    start.elapsed().as_nanos() as f64 / n as f64
}

fn cpu_nanoseconds() -> f64 {
    let mut used = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only writes to `used`.
    assert_eq!(unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut used) }, 0);
    used.tv_sec as f64 * 1e9 + used.tv_nsec as f64
}

/// Not getrusage: its peak starts at that of the process which launched this one.
fn peak_resident_bytes() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let kibibytes = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1).unwrap();
    kibibytes.parse::<f64>().unwrap() * 1024.0
}

/// Starts `tasks` tasks and waits for all; a shared count is faster than keeping the handles.
async fn each<F: Future<Output = ()> + Send + 'static>(tasks: usize, body: impl Fn(usize) -> F) {
    let (left, done) = &*Box::leak(Box::new((AtomicUsize::new(tasks), Notify::new())));
    for i in 0..tasks {
        let work = body(i);
        tokio::spawn(async move {
            work.await;
            if left.fetch_sub(1, std::sync::atomic::Ordering::AcqRel) == 1 {
                done.notify_one();
            }
        });
    }
    done.notified().await;
}

async fn spawn(n: usize) -> f64 {
    let ran: &[AtomicU8] = Vec::leak((0..n).map(|_| AtomicU8::new(0)).collect());
    let start = Instant::now();
    each(n, |i| async move { ran[i].store(1, Relaxed) }).await;
    let figure = per_item(start, n);
    assert!(ran.iter().all(|r| r.load(Relaxed) == 1));
    figure
}

async fn yields(n: usize) -> f64 {
    let start = Instant::now();
    each(1000, |_| async move {
        for _ in 0..n / 1000 {
            tokio::task::yield_now().await;
        }
    })
    .await;
    per_item(start, n)
}

/// Starts a task that answers each number with the next.
fn answerer() -> (mpsc::Sender<usize>, mpsc::Receiver<usize>) {
    let ((ping, mut pinged), (pong, ponged)) = (mpsc::channel(1), mpsc::channel(1));
    tokio::spawn(async move {
        while let Some(v) = pinged.recv().await {
            pong.send(v + 1).await.unwrap();
        }
    });
    (ping, ponged)
}

async fn pingpong<const TIMED: bool>(n: usize) -> f64 {
    let (ping, mut ponged) = answerer();
    let start = Instant::now();
    for i in 0..n {
        ping.send(i).await.unwrap();
        let answer = match TIMED {
            true => tokio::time::timeout(Duration::from_secs(30), ponged.recv()).await.unwrap(),
            false => ponged.recv().await,
        };
        assert_eq!(answer, Some(i + 1));
    }
    per_item(start, n)
}

async fn send_ones(out: mpsc::Sender<usize>, count: usize) {
    for _ in 0..count {
        out.send(1).await.unwrap();
    }
}

async fn fanin(n: usize) -> f64 {
    let (sender, mut messages) = mpsc::channel(256);
    let start = Instant::now();
    for _ in 0..4 {
        tokio::spawn(send_ones(sender.clone(), n / 4));
    }
    let mut total = 0usize;
    while total < n / 4 * 4 {
        total += messages.recv().await.unwrap();
    }
    per_item(start, n)
}

async fn select(n: usize) -> f64 {
    let start = Instant::now();
    let [mut a, mut b, mut c, mut d] = std::array::from_fn(|_| {
        let (sender, receiver) = mpsc::channel(64);
        tokio::spawn(send_ones(sender, n / 4));
        receiver
    });
    let mut total = 0;
    for _ in 0..n / 4 * 4 {
        total += tokio::select! {
            Some(v) = a.recv() => v,
            Some(v) = b.recv() => v,
            Some(v) = c.recv() => v,
            Some(v) = d.recv() => v,
        };
    }
    assert_eq!(total, n / 4 * 4);
    per_item(start, n)
}

/// Nothing is awaited under the lock, and for that Tokio's manual advises the standard one.
async fn mutex(n: usize) -> f64 {
    let count = &*Box::leak(Box::new(std::sync::Mutex::new(0)));
    let start = Instant::now();
    each(100, |_| async move {
        for _ in 0..n / 100 {
            *count.lock().unwrap() += 1;
        }
    })
    .await;
    assert_eq!(*count.lock().unwrap(), n / 100 * 100);
    per_item(start, n)
}

fn sleeper_span(index: usize) -> Duration {
    Duration::from_millis(1 + index as u64 * 7919 % 200)
}

async fn sleepers(n: usize) -> f64 {
    each(n, |i| async move { tokio::time::sleep(sleeper_span(i)).await }).await;
    cpu_nanoseconds() / n as f64
}

async fn parked(n: usize) -> f64 {
    let before = peak_resident_bytes();
    let (started, gate) = &*Box::leak(Box::new((AtomicUsize::new(0), Notify::new())));
    for _ in 0..n {
        tokio::spawn(async move {
            started.fetch_add(1, Relaxed);
            gate.notified().await
        });
    }
    while started.load(Relaxed) < n {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    (peak_resident_bytes() - before) / n as f64
}

/// `tokio::fs` would send each read to another thread, which is several times slower.
async fn file(n: usize) -> f64 {
    const BLOCKS: usize = 256;
    let path = std::env::temp_dir().join(format!("peer{}", std::process::id()));
    std::fs::write(&path, vec![0; BLOCKS * 4096]).unwrap();
    let file = std::fs::File::open(&path).unwrap();
    std::fs::remove_file(&path).unwrap();
    let mut buffer = [0; 4096];
    let start = Instant::now();
    for i in 0..n {
        tokio::task::block_in_place(|| file.read_exact_at(&mut buffer, (i * 7919 % BLOCKS * 4096) as u64)).unwrap();
    }
    per_item(start, n)
}

async fn spin(until: Instant) {
    while Instant::now() < until {}
}

async fn bursts(until: Instant) {
    while Instant::now() < until {
        spin(Instant::now() + Duration::from_millis(20)).await;
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}

async fn block(until: Instant) {
    while Instant::now() < until {
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// The 99th percentile of how late a 1 ms sleep returns beside badly behaved tasks.
async fn lateness<F: Future<Output = ()> + Send + 'static>(tasks: usize, nuisance: impl Fn(Instant) -> F) -> f64 {
    let until = Instant::now() + Duration::from_secs(2);
    for _ in 0..tasks {
        tokio::spawn(nuisance(until));
    }
    let mut late = vec![];
    while Instant::now() < until {
        let start = Instant::now();
        tokio::time::sleep(Duration::from_millis(1)).await;
        late.push(start.elapsed().as_micros() - 1000);
    }
    late.sort();
    late[late.len() * 99 / 100] as f64
}

async fn serve<F: Future<Output = ()> + Send + 'static>(port: usize, handler: impl Fn(TcpStream) -> F) -> f64 {
    let listener = TcpListener::bind(("127.0.0.1", port as u16)).await.unwrap();
    loop {
        let (stream, _) = listener.accept().await.unwrap();
        stream.set_nodelay(true).unwrap();
        tokio::spawn(handler(stream));
    }
}

async fn echo(port: usize) -> f64 {
    serve(port, |mut stream| async move {
        let mut buffer = vec![0; 16384];
        while let Ok(got @ 1..) = stream.read(&mut buffer).await {
            if stream.write_all(&buffer[..got]).await.is_err() {
                break;
            }
        }
    })
    .await
}

async fn crowded(port: usize, procs: usize) -> f64 {
    tokio::spawn(async move {
        for loops in [true, false].into_iter().cycle() {
            tokio::time::sleep(Duration::from_millis(50)).await;
            let until = Instant::now() + Duration::from_millis(200);
            for _ in 0..procs {
                if loops {
                    tokio::spawn(spin(until));
                } else {
                    tokio::spawn(block(until));
                }
            }
        }
    });
    echo(port).await
}

async fn blockers(n: usize) -> f64 {
    let start = Instant::now();
    each(n, |_| async { tokio::task::spawn_blocking(|| std::thread::sleep(Duration::from_millis(50))).await.unwrap() })
        .await;
    start.elapsed().as_secs_f64() * 1e3
}

/// Jobs handed in by a thread that is no part of the runtime.
fn submit(runtime: &Runtime, n: usize) -> f64 {
    let left = &*Box::leak(Box::new(AtomicUsize::new(n)));
    let start = Instant::now();
    for _ in 0..n {
        runtime.spawn(async move { left.fetch_sub(1, Relaxed) });
    }
    while left.load(Relaxed) > 0 {
        std::thread::sleep(Duration::from_micros(100));
    }
    per_item(start, n)
}

fn new_runtime(procs: usize, current_thread: bool) -> Runtime {
    let mut builder = if current_thread { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    builder.worker_threads(procs).enable_all().build().unwrap()
}

/// A current-thread runtime runs jobs only while some thread is in its `block_on`. This starts one that stays there.
fn kept_running(runtime: Runtime) -> &'static Runtime {
    let runtime = &*Box::leak(Box::new(runtime));
    let (tell, has_begun) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        runtime.block_on(async {
            tell.send(()).unwrap();
            std::future::pending::<()>().await
        })
    });
    has_begun.recv().unwrap();
    runtime
}

fn main() {
    let args: Vec<String> = std::env::args().collect();
    let (name, procs) = match &args[1..] {
        [flag] if flag == "--version" => return println!("Tokio {}", option_env!("TOKIO_VERSION").unwrap_or("1")),
        [name, procs, ..] => (name.as_str(), procs.parse().expect("PROCS must be a whole number")),
        _ => {
            eprintln!("usage: {} WORKLOAD PROCS [N]", args[0]);
            std::process::exit(1);
        }
    };
    let size = |usual: usize| args.get(3).map_or(usual, |n| n.parse().expect("N must be a whole number"));
    let current_thread = std::env::var_os("CURRENT_THREAD").is_some();
    let blocks_in_place = name == "file" || name == "blocking" || name.ends_with("-in-place");
    if current_thread && (procs > 1 || blocks_in_place) {
        return println!("{name} n/a");
    }
    let runtime = new_runtime(procs, current_thread);
    macro_rules! run {
        ($work:expr) => {
            runtime.block_on(runtime.spawn($work)).unwrap()
        };
    }
    let (figure, unit) = match name {
        "spawn" => (run!(spawn(size(1_000_000))), "ns/task"),
        "skynet" => (run!(trees::skynet(size(1_000_000), trees::subtree_joining)), "ns/leaf"),
        "skynet-spawns" => (run!(trees::skynet(size(1_000_000), trees::subtree_spawning)), "ns/leaf"),
        "fib" => (run!(trees::fib(size(10_000_000), trees::fib_joining)), "ns/leaf"),
        "fib-calls" => (run!(trees::fib(size(10_000_000), trees::fib_calling)), "ns/leaf"),
        "fib-spawns" => (run!(trees::fib(size(3_000_000), trees::fib_spawning)), "ns/leaf"),
        "lopsided" => (run!(trees::lopsided(size(5_000_000))), "ns/leaf"),
        "yield" => (run!(yields(size(5_000_000))), "ns/yield"),
        "pingpong" => (run!(pingpong::<false>(size(1_000_000))), "ns/round"),
        "fanin" => (run!(fanin(size(4_000_000))), "ns/message"),
        "select" => (run!(select(size(2_000_000))), "ns/message"),
        "mutex" => (run!(mutex(size(4_000_000))), "ns/lock"),
        "sleepers" => (run!(sleepers(size(500_000))), "cpu-ns/task"),
        "parked" => (run!(parked(size(500_000))), "bytes/task"),
        "file" => (run!(file(size(200_000))), "ns/read"),
        "submit" => (submit(kept_running(runtime), size(1_000_000)), "ns/job"),
        "hog" => (run!(lateness(size(2) * procs, spin)), "us-p99"),
        "hog-work" => (run!(work::hog_work(size(2), procs)), "ns/us"),
        "bursts" => (run!(lateness(size(2) * procs, bursts)), "us-p99"),
        "stall" => (run!(lateness(size(4) * procs, block)), "us-p99"),
        "echo" => (run!(echo(size(0))), ""),
        "crowded" => (run!(crowded(size(0), procs)), ""),
        "mixed" => (run!(work::mixed(size(0), SpawnBlocking)), ""),
        "mixed-in-place" => (run!(work::mixed(size(0), BlockInPlace)), ""),
        "marked-calls" => (run!(work::marked_calls(size(200), SpawnBlocking)), "ns/call"),
        "marked-calls-in-place" => (run!(work::marked_calls(size(200), BlockInPlace)), "ns/call"),
        "pipeline-2" => (run!(work::pipeline(2, size(1000))), "ns/item"),
        "pipeline-3" => (run!(work::pipeline(3, size(1000))), "ns/item"),
        "pipeline-4" => (run!(work::pipeline(4, size(1000))), "ns/item"),
        "fan-out" => (run!(work::fan_out(size(1) * procs, work::bounce)), "us-p50"),
        "fan-out-hog" => (run!(work::fan_out(size(1) * procs, spin)), "us-p50"),
        "blockers" => (run!(blockers(size(200))), "ms"),
        "large-frames" => (run!(wide::large_frames(size(200_000))), "ns/task"),
        "deep-calls" => (run!(wide::deep_calls(size(1000))), "ns/call"),
        "deep-waits" => (run!(wide::deep_waits(size(100))), "ns/yield"),
        "scatter" => (run!(wide::scatter(size(300_000))), "ns/task"),
        "join" => (run!(wide::join(size(500_000))), "ns/task"),
        "propagate" => (run!(wide::returned_errors(size(100_000))), "ns/error"),
        "task-local" => (run!(wide::task_local(size(1_000_000))), "ns/value"),
        "timeouts-unused" => (run!(wide::timeouts_unused(size(500_000))), "ns/time-out"),
        "timeouts-fire" | "timeouts-unwind" => (run!(wide::timeouts_fire(size(100_000))), "cpu-ns/task"),
        "cancel" => (run!(wide::cancel(size(1_000_000))), "ns/task"),
        "when-all" => (run!(wide::both(size(200_000))), "ns/pair"),
        "race" | "race-unwind" => (run!(wide::either(size(100_000))), "ns/pair"),
        "large-messages" => (run!(wide::large_messages(size(300_000))), "ns/message"),
        "unbounded" => (run!(wide::unbounded(size(4_000_000))), "ns/message"),
        "semaphore" => (run!(wide::permits(size(1_000_000))), "ns/permit"),
        "shared-mutex" => (run!(wide::mostly_read(size(4_000_000))), "ns/lock"),
        "barrier" => (run!(wide::meetings(size(1_000_000))), "ns/arrival"),
        "condition" => (run!(wide::take_turns(size(1_000_000))), "ns/turn"),
        "promise" => (run!(wide::promises(size(500_000))), "ns/value"),
        "broadcast" => (run!(wide::broadcasts(size(4_000_000))), "ns/delivery"),
        "watch" => (run!(wide::watched(size(1_000_000))), "ns/delivery"),
        "trickle" => (run!(wide::trickle(size(100))), "cpu-ns/wake"),
        "blocking" => (run!(wide::short_blocking_calls(size(200_000))), "ns/call"),
        "once" => (run!(wide::initialised_once(size(20_000_000))), "ns/call"),
        "copy" => (run!(wide::relay(size(10_000))), "ns/chunk"),
        "lines" => (run!(wide::lines(size(2_000_000))), "ns/line"),
        "processes" => (run!(wide::child_processes(size(200))), "us/process"),
        "timed-pingpong" => (run!(pingpong::<true>(size(500_000))), "ns/round"),
        "round-trip" => (wide::round_trips(kept_running(runtime), size(200)), "us-p50"),
        "start-stop" => (wide::start_and_stop(procs, current_thread, size(500)), "us/runtime"),
        _ => return println!("{name} n/a"),
    };
    println!("{name} {figure:.2} {unit}");
    std::process::exit(0);
}
