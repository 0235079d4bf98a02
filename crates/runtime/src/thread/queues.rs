//! The side table in which threads queue for monitors. It is found by an object's identity hash, so an object that
//! nobody is queued on costs nothing and needs no deflation.

use std::collections::BTreeMap;

use dewar_heap::ObjectRef;
use parking_lot::{Mutex, MutexGuard};

use crate::{Global, Handle, Thread};

/// Each monitor has these three queues.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Queue {
    Notification,
    /// System threads that want the lock. One may carry a pinned virtual thread.
    Lock,
    /// Virtual threads that want the lock, and have no carrier.
    UnmountedLock,
}

pub(super) enum Waiter {
    /// The monitor is its `awaited_monitor`.
    System(&'static Thread),
    Unmounted {
        thread: Global,
        monitor: Global,
    },
}

// SAFETY: records are never freed, and a queued thread leaves its `awaited_monitor` alone.
unsafe impl Send for Waiter {}

impl Waiter {
    fn monitor(&self) -> ObjectRef {
        match self {
            Self::System(thread) => thread.awaited_monitor.get(),
            Self::Unmounted { monitor, .. } => monitor.handle().raw(),
        }
    }

    pub fn lock_queue(&self) -> Queue {
        if matches!(self, Self::System(_)) { Queue::Lock } else { Queue::UnmountedLock }
    }
}

/// A waiter's place in line: an earlier one is less.
pub(super) type Ticket = u64;

struct Shard {
    waiters: BTreeMap<(i32, Queue, Ticket), Waiter>,
    last_ticket: Ticket,
}

static SHARDS: [Mutex<Shard>; 256] = [const { Mutex::new(Shard { waiters: BTreeMap::new(), last_ticket: 0 }) }; _];

/// One monitor's queues, locked. The thread must not stop for a collection while it has this.
pub(super) struct Queues {
    shard: MutexGuard<'static, Shard>,
    object: Handle,
    hash: i32,
}

impl Queues {
    pub fn of(object: Handle) -> Self {
        let hash = object.identity_hash();
        Self { shard: SHARDS[hash as usize % SHARDS.len()].lock(), object, hash }
    }

    pub fn add(&mut self, queue: Queue, waiter: Waiter) -> Ticket {
        self.shard.last_ticket += 1;
        let ticket = self.shard.last_ticket;
        self.insert(queue, ticket, waiter);
        ticket
    }

    pub fn insert(&mut self, queue: Queue, ticket: Ticket, waiter: Waiter) {
        self.shard.waiters.insert((self.hash, queue, ticket), waiter);
    }

    pub fn remove(&mut self, queue: Queue, ticket: Ticket) -> Option<Waiter> {
        self.shard.waiters.remove(&(self.hash, queue, ticket))
    }

    pub fn first(&self, queue: Queue) -> Option<Ticket> {
        let mut same_hash = self.shard.waiters.range((self.hash, queue, 0)..(self.hash, queue, Ticket::MAX));
        same_hash.find(|(_, waiter)| waiter.monitor() == self.object.raw()).map(|((.., ticket), _)| *ticket)
    }
}
