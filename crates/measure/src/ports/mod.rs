//! µops and ports from timing alone.
//!
//! - [`dispatch`] counts µops by the time that they add to code that fills every dispatch slot.
//! - [`discovery`] finds groups of ports, each with a blocker: an instruction that keeps it busy.
//! - [`contention`] counts the µops that only a group can run, by the time that they add to its blocker.

mod contention;
mod discovery;
mod dispatch;
mod fitting;
mod numbering;
mod search;

use std::collections::hash_map::Entry;
use std::ptr;

use exegete_isa::Opcode;
use exegete_results::{Core, PortGroup, Row, Status};
use rustc_hash::FxHashMap;

use self::contention::Blocker;
use self::dispatch::Dispatch;
use crate::lab::{Estimate, State};
use crate::plan::Ingredient;
use crate::reduce::{annotate, rounded};
use crate::session::Bench;
use crate::{Error, Request, Session};

/// An instruction, and what is known of it so far.
#[derive(Clone)]
struct Subject {
    opcode: Opcode<'static>,
    ingredient: Ingredient,
    rthroughput: f64,
    /// Dispatch slots, helpers included. 1 until they are measured.
    slots: f64,
}

impl Subject {
    fn new(bench: &Bench, opcode: Opcode<'static>, row: &Row) -> Option<Self> {
        let rthroughput = row.rthroughput.as_ref()?.value;
        Some(Self {
            opcode,
            ingredient: bench.planner.ingredient(opcode, &row.operands)?,
            rthroughput,
            slots: 1.0,
        })
    }
}

/// An answer and how far it has settled; `None` if timing cannot give one.
type Judged<T> = Option<(T, State)>;

/// So many of each instruction.
type Mix<'a> = Vec<(&'a Ingredient, usize)>;

impl Bench<'_> {
    /// The cycles of one round of each mix; `None` if it cannot be built or does not run.
    fn time_mixes(&mut self, mixes: &[Mix]) -> Result<Vec<Option<Estimate>>, Error> {
        // A blocker alone is among the mixes once for each subject, and is built once.
        let (mut trials, mut places, mut built) = (Vec::new(), Vec::new(), FxHashMap::default());
        for mix in mixes {
            let parts = Vec::from_iter(
                mix.iter()
                    .map(|&(part, count)| (ptr::from_ref(part), count)),
            );
            places.push(match built.entry(parts) {
                Entry::Occupied(place) => *place.get(),
                Entry::Vacant(place) => {
                    let snippet = self.planner.mix(mix);
                    if let Some(snippet) = &snippet {
                        trials.push(self.planner.trial(snippet)?);
                    }
                    *place.insert(snippet.map(|_| trials.len() - 1))
                }
            });
        }
        let readings = self.read(&trials)?;
        Ok(places
            .into_iter()
            .map(|place| readings[place?].ok())
            .collect())
    }
}

impl Session<'_> {
    /// The cycles of one round of each mix, which has one of each of its opcodes.
    ///
    /// `None` for a mix that cannot be built, or whose time did not settle.
    pub fn time_mixes(&mut self, mixes: &[Vec<Ingredient>]) -> Result<Vec<Option<f64>>, Error> {
        let cycles = self.settle("mixes", mixes, |bench, mixes| {
            let mixes: Vec<Mix> = mixes
                .iter()
                .map(|mix| mix.iter().map(|part| (part, 1)).collect())
                .collect();
            let settled =
                |estimate: Estimate| (estimate.state == State::Settled).then_some(estimate.cycles);
            let answer = |estimate: Option<Estimate>| {
                (
                    estimate.and_then(settled),
                    estimate.map_or(State::Settled, |estimate| estimate.state),
                )
            };
            Ok(bench.time_mixes(&mixes)?.into_iter().map(answer).collect())
        })?;
        Ok(cycles.into_iter().map(Option::flatten).collect())
    }

    /// Adds µops and ports to `rows`, which have their throughput. A stop takes away those that it
    /// did not reach. The groups of a `known` core keep their numbers.
    pub(crate) fn add_ports(
        &mut self,
        opcodes: &[Opcode<'static>],
        rows: &mut [Option<Row>],
        request: &Request,
        known: Option<&Core>,
    ) -> Result<Option<Core>, Error> {
        let described = match self.dispatch()? {
            Some(dispatch) if request.ports => self
                .blockers(&dispatch, known)?
                .map(|blockers| (dispatch, blockers)),
            Some(dispatch) => Some((dispatch, Vec::new())),
            None => None,
        };
        let Some((dispatch, blockers)) = described else {
            rows.iter_mut()
                .for_each(|row| *row = row.take().filter(|row| row.rthroughput.is_none()));
            return Ok(None);
        };
        let items: Vec<(usize, &Row)> = rows
            .iter()
            .enumerate()
            .filter_map(|(index, row)| {
                Some((index, row.as_ref().filter(|row| row.rthroughput.is_some())?))
            })
            .collect();
        let answers = self.settle("µops and ports", &items, |bench, items| {
            let mut subjects: Vec<Option<Subject>> = items
                .iter()
                .map(|&&(index, row)| Subject::new(bench, opcodes[index], row))
                .collect();
            let uops = dispatch.count(bench, &mut subjects)?;
            let ports = contention::port_use(bench, &subjects, &blockers, dispatch.width)?;
            let answer = |(uops, ports): (Judged<_>, Judged<_>)| {
                let state = uops
                    .iter()
                    .map(|uops| uops.1)
                    .chain(ports.iter().map(|ports| ports.1))
                    .max();
                ((uops, ports), state.unwrap_or(State::Settled))
            };
            Ok(uops.into_iter().zip(ports).map(answer).collect())
        })?;
        let indices: Vec<usize> = items.iter().map(|&(index, _)| index).collect();
        for (index, answer) in indices.into_iter().zip(answers) {
            rows[index] = rows[index]
                .take()
                .zip(answer)
                .map(|(mut row, (uops, ports))| {
                    for (name, is_wanted, state) in [
                        ("µops", request.uops, uops.as_ref().map(|uops| uops.1)),
                        ("ports", request.ports, ports.as_ref().map(|ports| ports.1)),
                    ] {
                        match state {
                            _ if !is_wanted => {}
                            None => annotate(&mut row, &format!("{name} cannot be told by timing")),
                            Some(State::Settled) => {}
                            Some(_) => {
                                annotate(&mut row, &format!("{name} would not settle"));
                                row.status = Status::Noisy;
                            }
                        }
                    }
                    row.uops = uops.filter(|_| request.uops).map(|(figure, _)| figure);
                    row.ports = ports.filter(|_| request.ports).map(|(uses, _)| uses);
                    row
                });
        }
        let group = |blocker: &Blocker| PortGroup {
            ports: blocker.ports,
            blocker: blocker.subject.opcode.name().to_owned(),
        };
        Ok(Some(Core {
            dispatch_width: rounded(dispatch.width),
            port_groups: blockers.iter().map(group).collect(),
        }))
    }

    /// `None` after a stop.
    fn dispatch(&mut self) -> Result<Option<Dispatch>, Error> {
        Ok(self
            .settle("dispatch width", &[()], |bench, _| {
                Ok(vec![Dispatch::calibrate(bench)?])
            })?
            .pop()
            .flatten())
    }
}
