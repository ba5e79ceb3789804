//! The workloads beyond the scheduler's core: unusual shapes, cancellation, and the remaining locks and signals.
use crate::{cpu_nanoseconds, each, new_runtime, per_item, sleeper_span};
use std::future::{pending, Future};
use std::pin::Pin;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, BufWriter};
use tokio::sync::{broadcast, mpsc, oneshot, watch, Barrier, Notify, OnceCell, Semaphore};
use tokio::task::yield_now;
use tokio::time::{sleep, timeout};

fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

/// The nanoseconds for one of `n` rounds.
macro_rules! in_turn {
    ($n:expr, |$i:pat_param| $round:expr) => {{
        let start = Instant::now();
        for $i in 0..$n {
            $round;
        }
        per_item(start, $n)
    }};
}

macro_rules! rounds_in_100_tasks {
    ($n:expr, |$i:pat_param| $round:expr) => {{
        let start = Instant::now();
        each(100, |_| async move {
            for $i in 0..$n / 100 {
                $round;
            }
        })
        .await;
        per_item(start, $n)
    }};
}

async fn keep_buffer(index: usize) {
    let mut buffer = [0u8; 8192];
    buffer[index % 8192] = 1;
    yield_now().await;
    assert!(buffer[index % 8192] == 1 && buffer[(index + 1) % 8192] == 0);
}

pub async fn large_frames(n: usize) -> f64 {
    in_turn!(1 + (n - 1) / 100, |_| each(100, keep_buffer).await) / 100.0
}

fn descend(levels: usize, yields: usize) -> Pin<Box<dyn Future<Output = usize> + Send>> {
    Box::pin(async move {
        if levels > 0 {
            return 1 + descend(levels - 1, yields).await;
        }
        for _ in 0..yields {
            yield_now().await;
        }
        0
    })
}

pub async fn deep_calls(depth: usize) -> f64 {
    in_turn!(1 + 5_000_000 / depth, |_| assert_eq!(descend(depth, 1).await, depth)) / depth as f64
}

pub async fn deep_waits(depth: usize) -> f64 {
    in_turn!(1, |_| assert_eq!(descend(depth, 100_000).await, depth)) / 100_000.0
}

pub async fn scatter(n: usize) -> f64 {
    let output: &[AtomicU32] = Vec::leak((0..n).map(|_| AtomicU32::new(0)).collect());
    let churn = |seed: u32, step| (seed ^ (seed >> 15)).wrapping_mul(2654435761).wrapping_add(step);
    let start = Instant::now();
    each(n, |i| async move { output[i].store((0..100).fold(i as u32, churn) | 1, Relaxed) }).await;
    assert!(output.iter().all(|value| value.load(Relaxed) != 0));
    per_item(start, n)
}

pub async fn join(n: usize) -> f64 {
    in_turn!(n, |i| assert_eq!(tokio::spawn(async move { i }).await.unwrap(), i))
}

/// Not inlined, so that the compiler cannot see the error go unused.
#[inline(never)]
fn fail() -> std::io::Result<()> {
    Err(std::io::Error::new(std::io::ErrorKind::InvalidData, "expected"))
}

async fn pass_on(inner: impl Future<Output = std::io::Result<()>>) -> std::io::Result<()> {
    inner.await?;
    Ok(())
}

pub async fn returned_errors(n: usize) -> f64 {
    in_turn!(n, |_| assert!(pass_on(pass_on(async { fail() })).await.is_err()))
}

tokio::task_local!(static REQUEST: usize);

pub async fn task_local(n: usize) -> f64 {
    in_turn!(n, |i| assert_eq!(REQUEST.scope(i, async { REQUEST.get() }).await, i))
}

pub async fn timeouts_unused(n: usize) -> f64 {
    rounds_in_100_tasks!(n, |_| timeout(Duration::from_secs(30), yield_now()).await.unwrap())
}

pub async fn timeouts_fire(n: usize) -> f64 {
    each(n, |i| async move { assert!(timeout(sleeper_span(i), Notify::new().notified()).await.is_err()) }).await;
    cpu_nanoseconds() / n as f64
}

pub async fn cancel(n: usize) -> f64 {
    let started = leak(AtomicUsize::new(0));
    let sleep_long = || async {
        started.fetch_add(1, Relaxed);
        sleep(Duration::from_secs(3600)).await
    };
    let tasks: Vec<_> = (0..n).map(|_| tokio::spawn(sleep_long())).collect();
    while started.load(Relaxed) < n {
        sleep(Duration::from_millis(1)).await;
    }
    let start = Instant::now();
    tasks.iter().for_each(|task| task.abort());
    for task in tasks {
        assert!(task.await.is_err());
    }
    per_item(start, n)
}

pub async fn both(n: usize) -> f64 {
    rounds_in_100_tasks!(n, |_| tokio::join!(yield_now(), yield_now()))
}

pub async fn either(n: usize) -> f64 {
    rounds_in_100_tasks!(n, |_| tokio::select! { _ = yield_now() => (), () = pending() => unreachable!() })
}

pub async fn large_messages(n: usize) -> f64 {
    let (sender, mut pages) = mpsc::channel(64);
    tokio::spawn(async move {
        let mut sent = [0; 512];
        while sent[511] < n && sender.send(sent).await.is_ok() {
            sent[511] += 1;
        }
    });
    in_turn!(n, |i| assert_eq!(pages.recv().await.unwrap()[511], i))
}

pub async fn unbounded(n: usize) -> f64 {
    let (sender, mut messages) = mpsc::unbounded_channel();
    in_turn!(n, |_| sender.send(1usize).unwrap()) + in_turn!(n, |_| assert_eq!(messages.recv().await, Some(1)))
}

pub async fn permits(n: usize) -> f64 {
    let places = leak(Semaphore::new(8));
    rounds_in_100_tasks!(n, |_| {
        let _held = places.acquire().await.unwrap();
        yield_now().await
    })
}

pub async fn mostly_read(n: usize) -> f64 {
    let writes = leak(std::sync::RwLock::new(0));
    rounds_in_100_tasks!(n, |i| match i % 100 {
        0 => *writes.write().unwrap() += 1,
        _ => assert!(*writes.read().unwrap() > i / 100),
    })
}

pub async fn meetings(n: usize) -> f64 {
    let all = leak(Barrier::new(100));
    rounds_in_100_tasks!(n, |_| all.wait().await)
}

/// Tokio has no condition variable: its idiom is a plain lock and a `Notify`.
pub async fn take_turns(n: usize) -> f64 {
    let (turn, changed) = leak((std::sync::Mutex::new(0), [Notify::new(), Notify::new()]));
    let start = Instant::now();
    each(2, |side| async move {
        for mine in (side..n).step_by(2) {
            while *turn.lock().unwrap() != mine {
                changed[side].notified().await;
            }
            *turn.lock().unwrap() += 1;
            changed[1 - side].notify_one();
        }
    })
    .await;
    per_item(start, n)
}

pub async fn initialised_once(n: usize) -> f64 {
    let first = leak(OnceCell::new());
    rounds_in_100_tasks!(n, |i| assert_eq!(*first.get_or_init(|| async { i }).await, 0))
}

pub async fn promises(n: usize) -> f64 {
    in_turn!(n, |i| {
        let (promised, answer) = oneshot::channel();
        tokio::spawn(async move { promised.send(i) });
        assert_eq!(answer.await, Ok(i))
    })
}

/// `$publish` sends `$burst` values, and then all 16 subscribers say that they have read them.
macro_rules! deliveries {
    ($n:expr, $burst:expr, $source:ident, |$subscription:ident| $next:expr) => {{
        let (acknowledge, mut acknowledgements) = mpsc::unbounded_channel();
        let rounds = 1 + ($n - 1) / 16 / $burst;
        for _ in 0..16 {
            let (mut $subscription, acknowledge) = ($source.subscribe(), acknowledge.clone());
            tokio::spawn(async move {
                for round in 0..rounds {
                    for i in 0..$burst {
                        assert_eq!($next, round * $burst + i);
                    }
                    acknowledge.send(()).unwrap();
                }
            });
        }
        in_turn!(rounds, |round| {
            for i in 0..$burst {
                $source.send(round * $burst + i).unwrap();
            }
            for _ in 0..16 {
                acknowledgements.recv().await;
            }
        }) / (16 * $burst) as f64
    }};
}

pub async fn broadcasts(n: usize) -> f64 {
    let news = broadcast::channel(256).0;
    deliveries!(n, 256, news, |reader| reader.recv().await.unwrap())
}

pub async fn watched(n: usize) -> f64 {
    let latest = watch::channel(usize::MAX).0;
    deliveries!(n, 1, latest, |reader| reader.changed().await.map(|()| *reader.borrow()).unwrap())
}

pub fn round_trips(runtime: &tokio::runtime::Runtime, n: usize) -> f64 {
    let mut taken = vec![0; n];
    for each in &mut taken {
        std::thread::sleep(Duration::from_millis(1));
        let start = Instant::now();
        assert!(runtime.block_on(runtime.spawn(async { true })).unwrap());
        *each = start.elapsed().as_nanos();
    }
    taken.sort();
    taken[n / 2] as f64 / 1e3
}

pub fn start_and_stop(procs: usize, current_thread: bool, n: usize) -> f64 {
    in_turn!(n, |_| {
        let runtime = new_runtime(procs, current_thread);
        assert!(runtime.block_on(runtime.spawn(async { true })).unwrap())
    }) / 1e3
}

pub async fn trickle(n: usize) -> f64 {
    let before = cpu_nanoseconds();
    for _ in 0..n {
        sleep(Duration::from_millis(2)).await;
        join(1).await;
    }
    (cpu_nanoseconds() - before) / n as f64
}

pub async fn short_blocking_calls(n: usize) -> f64 {
    in_turn!(n, |_| tokio::task::block_in_place(std::os::unix::process::parent_id))
}

pub async fn lines(n: usize) -> f64 {
    let (near, far) = tokio::net::UnixStream::pair().unwrap();
    tokio::spawn(async move {
        let (mut out, line) = (BufWriter::with_capacity(16384, far), "x".repeat(63) + "\n");
        for _ in 0..n {
            out.write_all(line.as_bytes()).await.unwrap();
        }
        out.flush().await.unwrap();
    });
    let mut lines = BufReader::with_capacity(65536, near).lines();
    in_turn!(n, |_| assert_eq!(lines.next_line().await.unwrap().unwrap().len(), 63))
}

pub async fn relay(n: usize) -> f64 {
    let [(mut source, from), (mut to, mut sink)] = [(); 2].map(|()| tokio::net::UnixStream::pair().unwrap());
    let mut chunk = vec![0; 65536];
    let sent = chunk.clone();
    tokio::spawn(async move { in_turn!(n, |_| source.write_all(&sent).await.unwrap()) });
    tokio::spawn(async move { tokio::io::copy_buf(&mut BufReader::with_capacity(65536, from), &mut to).await });
    in_turn!(n, |_| sink.read_exact(&mut chunk).await.unwrap())
}

pub async fn child_processes(n: usize) -> f64 {
    in_turn!(n, |_| assert!(tokio::process::Command::new("/bin/true").status().await.unwrap().success())) / 1e3
}
