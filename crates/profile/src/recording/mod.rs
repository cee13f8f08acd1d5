//! Finds a binary's samples in a recording.
//!
//! A sample means something only against the mappings of its moment, and records are not in order
//! of time. So a file is read twice, mappings first; a stream's samples wait a while.

mod counter;
mod identity;
mod objects;
mod spaces;
mod summary;

use std::collections::VecDeque;
use std::io::Read;
use std::path::Path;
use std::sync::Mutex;

use rayon::prelude::*;

use self::counter::{Counter, Totals};
use self::objects::Objects;
use self::spaces::Spaces;
use crate::binary::Binary;
use crate::error::{InputError, PerfError, Warning};
use crate::hits::Hits;
use crate::options::Options;
use crate::perf::{Change, Chunk, Cut, Metadata, Recording, Stream, kind};

/// One thread reads while the others count, so more would only add tables.
const MOST_THREADS: usize = 6;
/// A stream's samples wait for two of perf's rounds over the CPUs' buffers, within these bounds.
/// The lower one is slack for records that come later than perf expects.
const WAITING_BYTES: std::ops::Range<usize> = 16 << 20..256 << 20;

pub(crate) struct Reader<'a> {
    binary: &'a Binary<'a>,
    binary_path: &'a Path,
    options: &'a Options,
    metadata: Metadata,
    objects: Objects<'a>,
    spaces: Spaces,
}

/// What a recording holds of the binary.
pub(crate) struct Found {
    pub hits: Hits,
    pub warnings: Vec<Warning>,
    /// What would help, if there are no hits.
    pub help: Option<String>,
}

impl<'a> Reader<'a> {
    pub fn new(binary: &'a Binary<'a>, binary_path: &'a Path, options: &'a Options) -> Self {
        let objects = Objects::new(binary, identity::names(binary_path, options));
        Self {
            binary,
            binary_path,
            options,
            metadata: Metadata::default(),
            objects,
            spaces: Spaces::default(),
        }
    }

    pub fn read_file(mut self, path: &Path, name: &str) -> Result<Found, InputError> {
        let recording;
        (recording, self.metadata) = Recording::open(path)?;
        let (mut records, mut chunk) = (recording.records()?, Chunk::default());
        while records.next(&mut chunk)? {
            self.scan(&chunk)?;
        }
        self.spaces.settle(u64::MAX);
        let cut = records.cut();

        let records = Mutex::new(recording.records()?);
        let counter = Counter::new(self.binary, self.options);
        let work = |_| -> Result<Totals, PerfError> {
            let (mut totals, mut chunk) = (Totals::default(), Chunk::default());
            while records
                .lock()
                .map_or(Ok(false), |mut records| records.next(&mut chunk))?
            {
                counter.count(&chunk, &self.metadata, &self.spaces, &mut totals)?;
            }
            Ok(totals)
        };
        let threads = if self.options.max_samples.is_some() {
            1
        } else {
            rayon::current_num_threads()
        };
        let totals = (0..threads.min(MOST_THREADS)).into_par_iter().map(work);
        let totals = totals.try_reduce(Totals::default, |mut sum, totals| {
            sum += totals;
            Ok(sum)
        })?;
        self.finish(totals, cut, name)
    }

    pub fn read_stream(
        mut self,
        input: Box<dyn Read + Send>,
        name: &str,
    ) -> Result<Found, InputError> {
        let mut stream;
        (stream, self.metadata) = Stream::open(input)?;
        let counter = Counter::new(self.binary, self.options);
        let mut totals = Totals::default();
        // Each chunk, with the last round that its records can be of.
        let mut waiting: VecDeque<(Chunk, u64)> = VecDeque::new();
        let mut held = 0;
        let mut chunk = Chunk::default();
        while stream.records.next(&mut chunk)? {
            self.scan(&chunk)?;
            let rounds = stream.records.rounds();
            held += chunk.memory();
            waiting.push_back((std::mem::take(&mut chunk), rounds.latest()));
            while let Some((oldest, _)) = waiting.pop_front_if(|(_, round)| {
                held > if rounds.has_settled(*round) {
                    WAITING_BYTES.start
                } else {
                    WAITING_BYTES.end
                }
            }) {
                held -= oldest.memory();
                self.spaces.settle(self.metadata.latest_time(&oldest));
                counter.count(&oldest, &self.metadata, &self.spaces, &mut totals)?;
                chunk = oldest;
            }
        }
        self.spaces.settle(u64::MAX);
        for (chunk, _) in waiting {
            counter.count(&chunk, &self.metadata, &self.spaces, &mut totals)?;
        }
        let cut = stream.finish(&mut self.metadata)?;
        if self.spaces.missed_a_mapping {
            return Err(PerfError::LateMapping.into());
        }
        self.finish(totals, cut, name)
    }

    /// Takes in all but the samples of `chunk`.
    fn scan(&mut self, chunk: &Chunk) -> Result<(), PerfError> {
        for record in chunk.records().filter(|record| record.kind != kind::SAMPLE) {
            self.metadata.absorb(record)?;
            let Some((time, change)) = self.metadata.change(record)? else {
                continue;
            };
            let change = match change {
                Change::Map(mapping) => Change::Map(self.objects.place(mapping, &self.metadata)),
                Change::Start { pid, tid, parent } => Change::Start { pid, tid, parent },
                Change::Exec { pid } => Change::Exec { pid },
                Change::Switch { cpu, pid } => Change::Switch { cpu, pid },
            };
            self.spaces.push(time, change);
        }
        Ok(())
    }

    fn finish(self, totals: Totals, cut: Option<Cut>, name: &str) -> Result<Found, InputError> {
        let choice = self.identify(&totals)?;
        let mut found = self.summarize(totals, &choice, name);
        found.warnings.extend(cut.map(|cut| Warning::CutShort {
            input: name.into(),
            cut,
        }));
        Ok(found)
    }
}
