//! The workloads whose tasks compute or block for a known time.
use crate::{each, lateness, per_item, serve};
use std::future::Future;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc;

/// Runs the same chain of multiplications as its namesake in benchmarks/support.
#[inline(never)]
fn compute(steps: u32) {
    let mut value = u64::from(steps);
    for _ in 0..steps {
        value = value.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        // SAFETY: there is no instruction. It only keeps the compiler from merging or dropping steps.
        unsafe { std::arch::asm!("/* {0} */", inout(reg) value, options(nomem, nostack)) };
    }
}

/// The argument for which `compute` takes that long on a CPU of its own.
fn steps_for(nanoseconds: usize) -> u32 {
    let round = |_| {
        let start = Instant::now();
        compute(50_000);
        per_item(start, 50_000)
    };
    (nanoseconds as f64 / (0..100).map(round).fold(f64::MAX, f64::min)) as u32
}

/// The nanoseconds that the processors had for each microsecond that the loops of `hog` computed.
pub async fn hog_work(per_proc: usize, procs: usize) -> f64 {
    static MICROSECONDS: AtomicUsize = AtomicUsize::new(0);
    let steps = steps_for(100_000);
    lateness(per_proc * procs, |until| async move {
        while Instant::now() < until {
            compute(steps);
            MICROSECONDS.fetch_add(100, Relaxed);
        }
    })
    .await;
    2e9 * procs as f64 / MICROSECONDS.load(Relaxed) as f64
}

pub async fn pipeline(stages: usize, work_nanoseconds: usize) -> f64 {
    let (steps, items) = (steps_for(work_nanoseconds), 1 + 300_000_000 / (stages * (work_nanoseconds + 100)));
    let start = Instant::now();
    let mut previous: Option<mpsc::Receiver<usize>> = None;
    let mut handles = vec![];
    for stage in 0..stages {
        let (output, next) = mpsc::channel(64);
        let mut input = previous.replace(next);
        handles.push(tokio::spawn(async move {
            for item in 0..items {
                if let Some(input) = &mut input {
                    assert_eq!(input.recv().await, Some(item));
                }
                compute(steps);
                if stage < stages - 1 {
                    output.send(item).await.unwrap();
                }
            }
        }));
    }
    for handle in handles {
        handle.await.unwrap();
    }
    per_item(start, items)
}

/// Tokio's two ways to mark a call. Which is faster depends on the load, so both are measured.
#[derive(Clone, Copy)]
pub enum Marking {
    SpawnBlocking,
    BlockInPlace,
}

async fn marked_sleep(duration: Duration, marking: Marking) {
    let sleep = move || std::thread::sleep(duration);
    match marking {
        Marking::SpawnBlocking => tokio::task::spawn_blocking(sleep).await.unwrap(),
        Marking::BlockInPlace => tokio::task::block_in_place(sleep),
    }
}

pub async fn marked_calls(microseconds: usize, marking: Marking) -> f64 {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let start = Instant::now();
    each(64, |_| async move {
        while start.elapsed() < Duration::from_millis(500) {
            marked_sleep(Duration::from_micros(microseconds as u64), marking).await;
            COUNT.fetch_add(1, Relaxed);
        }
    })
    .await;
    per_item(start, COUNT.load(Relaxed))
}

/// Keeps two tasks waking each other.
pub async fn bounce(until: Instant) {
    let (ping, mut pong) = crate::answerer();
    while Instant::now() < until {
        ping.send(0).await.unwrap();
        pong.recv().await;
    }
}

pub async fn fan_out<F: Future<Output = ()> + Send + 'static>(tasks: usize, nuisance: fn(Instant) -> F) -> f64 {
    let until = Instant::now() + Duration::from_secs(1);
    for _ in 0..tasks {
        tokio::spawn(nuisance(until));
    }
    let mut taken = vec![];
    while Instant::now() < until {
        let start = Instant::now();
        each(100, |_| tokio::time::sleep(Duration::from_millis(1))).await;
        taken.push(start.elapsed().as_micros());
    }
    taken.sort();
    taken[taken.len() / 2] as f64
}

/// Speaks the protocol of benchmarks/support/mixed.hpp.
pub async fn mixed(port: usize, marking: Marking) -> f64 {
    serve(port, |mut client| async move {
        // With room to spare, a read is short, which tells Tokio that the socket is drained and saves a system call.
        let mut buffer = [0; 64];
        while let Ok(size @ 12) = client.read(&mut buffer).await {
            let [steps, microseconds, is_marked] =
                [0, 4, 8].map(|at| u32::from_ne_bytes(buffer[at..at + 4].try_into().unwrap()));
            compute(steps);
            let duration = Duration::from_micros(microseconds.into());
            match is_marked {
                0 => std::thread::sleep(duration),
                _ => marked_sleep(duration, marking).await,
            }
            if client.write_all(&buffer[..size]).await.is_err() {
                break;
            }
        }
    })
    .await
}
