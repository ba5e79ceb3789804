//! The trees of benchmarks/support/trees.hpp. `join!` stands for `when_all`, and takes only a fixed number of branches.
use crate::per_item;
use std::future::Future;
use std::pin::Pin;
use std::time::Instant;

type Node = Pin<Box<dyn Future<Output = usize> + Send>>;

pub fn subtree_joining(first: usize, leaves: usize) -> Node {
    Box::pin(async move {
        if leaves == 1 {
            return first;
        }
        let [a, b, c, d, e, f, g, h, i, j] =
            std::array::from_fn(|i| subtree_joining(first + i * leaves / 10, leaves / 10));
        let (a, b, c, d, e, f, g, h, i, j) = tokio::join!(a, b, c, d, e, f, g, h, i, j);
        a + b + c + d + e + f + g + h + i + j
    })
}

pub fn subtree_spawning(first: usize, leaves: usize) -> Node {
    Box::pin(async move {
        if leaves == 1 {
            return first;
        }
        let children: [_; 10] =
            std::array::from_fn(|i| tokio::spawn(subtree_spawning(first + i * leaves / 10, leaves / 10)));
        let mut total = 0;
        for child in children {
            total += child.await.unwrap();
        }
        total
    })
}

pub async fn skynet(n: usize, subtree: fn(usize, usize) -> Node) -> f64 {
    let start = Instant::now();
    assert_eq!(subtree(0, n).await, n * (n - 1) / 2);
    per_item(start, n)
}

pub fn fib_joining(n: usize) -> Node {
    Box::pin(async move {
        if n < 2 {
            return n;
        }
        let (a, b) = tokio::join!(fib_joining(n - 1), fib_joining(n - 2));
        a + b
    })
}

pub fn fib_calling(n: usize) -> Node {
    Box::pin(async move {
        if n < 2 {
            return n;
        }
        fib_calling(n - 1).await + fib_calling(n - 2).await
    })
}

pub fn fib_spawning(n: usize) -> Node {
    Box::pin(async move {
        if n < 2 {
            return n;
        }
        let first = tokio::spawn(fib_spawning(n - 1));
        fib_spawning(n - 2).await + first.await.unwrap()
    })
}

/// Computes the first Fibonacci number whose tree of calls has at least `least_leaves` leaves.
pub async fn fib(least_leaves: usize, node: fn(usize) -> Node) -> f64 {
    let (mut root, mut expected, mut leaves) = (0, 0, 1);
    while leaves < least_leaves {
        (root, expected, leaves) = (root + 1, leaves, leaves + expected);
    }
    let start = Instant::now();
    assert_eq!(node(root).await, expected);
    per_item(start, leaves)
}

fn count_lopsided(leaves: usize) -> Node {
    Box::pin(async move {
        if leaves == 1 {
            return 1;
        }
        let few = (leaves / 20).max(1);
        let (a, b) = tokio::join!(count_lopsided(few), count_lopsided(leaves - few));
        a + b
    })
}

pub async fn lopsided(leaves: usize) -> f64 {
    let start = Instant::now();
    assert_eq!(count_lopsided(leaves).await, leaves);
    per_item(start, leaves)
}
