//! Lists batches of code on every core, and writes them in order.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;

use exegete_isa::Inst;

use super::listing::Listing;
use super::program::Stretch;
use crate::parallel;

/// The bytes of code in a batch. Its text then stays within a core's cache.
const BATCH_BYTES: usize = 32 << 10;

/// A batch, and the buffer for its text.
type Job<'a> = (Vec<Stretch<'a>>, Vec<u8>);

pub fn write(listing: &Listing<'_>, out: &mut impl Write) -> io::Result<()> {
    let mut stretches = listing
        .program
        .stretches
        .iter()
        .flat_map(|stretch| pieces(listing, stretch.clone()));
    let mut batches = std::iter::from_fn(|| {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while bytes < BATCH_BYTES
            && let Some(stretch) = stretches.next()
        {
            bytes += stretch.range.len();
            batch.push(stretch);
        }
        (!batch.is_empty()).then_some(batch)
    });
    out.write_all(listing.opening().as_bytes())?;
    let mut is_first = true;
    thread::scope(|scope| {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        // Batches go round the workers, so reading the workers in turn restores the order.
        let first_batches = batches.by_ref().take(2 * cores);
        let mut workers: VecDeque<_> = first_batches
            .map(|batch| spawn_worker(scope, listing, batch))
            .collect::<io::Result<_>>()
            .map_err(|cause| io::Error::other(parallel::no_threads(cause)))?;
        while let Some((jobs, texts)) = workers.pop_front() {
            let next = batches.next();
            let text = texts.recv().map_err(io::Error::other)?;
            let skipped = if std::mem::take(&mut is_first) {
                listing.separator_len(&text)
            } else {
                0
            };
            out.write_all(&text[skipped..])?;
            if next.is_some_and(|batch| jobs.send((batch, text)).is_ok()) {
                workers.push_back((jobs, texts));
            }
        }
        out.write_all(listing.closing().as_bytes())
    })
}

fn spawn_worker<'scope>(
    scope: &'scope thread::Scope<'scope, '_>,
    listing: &'scope Listing<'_>,
    first: Vec<Stretch<'scope>>,
) -> io::Result<(SyncSender<Job<'scope>>, Receiver<Vec<u8>>)> {
    let ((jobs, inbox), (outbox, texts)) = (sync_channel::<Job<'_>>(1), sync_channel(1));
    thread::Builder::new().spawn_scoped(scope, move || {
        for (batch, mut text) in [(first, Vec::new())].into_iter().chain(inbox) {
            text.clear();
            batch
                .iter()
                .for_each(|stretch| listing.write(stretch, &mut text));
            if outbox.send(text).is_err() {
                break;
            }
        }
    })?;
    Ok((jobs, texts))
}

/// Cuts a long stretch between instructions. Finding those costs little next to printing them.
fn pieces<'a>(listing: &Listing<'_>, mut rest: Stretch<'a>) -> impl Iterator<Item = Stretch<'a>> {
    let mut inst = Inst::default();
    std::iter::from_fn(move || {
        let mut piece = Some(rest.clone()).filter(|piece| !piece.range.is_empty())?;
        if rest.range.len() > 2 * BATCH_BYTES {
            piece.range.end = piece.range.start;
            while piece.range.len() < BATCH_BYTES {
                piece.range.end += listing.step(&rest, piece.range.end, &mut inst).0;
            }
        }
        rest = Stretch {
            range: piece.range.end..rest.range.end,
            heading: None,
            label: None,
            ..rest.clone()
        };
        Some(piece)
    })
}
