//! From code and its figures to benchmarks.

use anyhow::{Context, Result};
use exegete_isa::{Inst, Prefixes, Reg};
use exegete_measure::counters::Quantity;
use exegete_measure::lab::{State, Trial};
use exegete_measure::repeat::Cycles;
use exegete_measure::{Error, Session};
use exegete_results::yaml::{Benchmark, Instruction, Measurement, Mode, UOPS, remark};
use exegete_results::{Row, Source};

use super::Job;
use crate::rows::benchmarks::instruction;

/// A benchmark, and how the unit of its figures relates to its snippet.
pub struct Record {
    pub benchmark: Benchmark,
    /// The units in the snippet: copies of an opcode, or one pass through a user's code.
    pub copies: f64,
    /// The instructions that `value` spreads a unit over.
    pub share: f64,
}

impl Job<'_> {
    pub fn benchmark(
        &self,
        code: &[Inst],
        registers: &[(Reg, Vec<u8>)],
        excerpt: Vec<u8>,
    ) -> Benchmark {
        let isa = self.machine.isa();
        let value = |(register, bytes): &(Reg, Vec<u8>)| {
            let digits = hex::encode_upper(bytes.iter().rev().copied().collect::<Vec<u8>>());
            format!(
                "{}=0x{:0>1}",
                isa.register(*register).name(),
                digits.trim_start_matches('0')
            )
        };
        // To LLVM, each of these prefixes is an instruction.
        let with_prefixes = |inst: &Inst| {
            let names = [
                (Prefixes::LOCK, "LOCK_PREFIX"),
                (Prefixes::REP, "REP_PREFIX"),
                (Prefixes::REPNE, "REPNE_PREFIX"),
            ];
            let prefixes = inst.prefixes();
            let present = names
                .into_iter()
                .filter(move |(prefix, _)| prefixes.contains(*prefix));
            present
                .map(|(_, name)| Instruction {
                    opcode: name.to_owned(),
                    operands: Vec::new(),
                })
                .chain([instruction(isa, inst)])
        };
        Benchmark {
            mode: self.mode,
            instructions: code.iter().flat_map(with_prefixes).collect(),
            register_initial_values: registers.iter().map(value).collect(),
            cpu_name: self.machine.cpu.clone(),
            llvm_triple: self.machine.triple.clone(),
            min_instructions: self.options.instructions().into(),
            assembled_snippet: excerpt,
            ..Benchmark::default()
        }
    }

    /// The counts that the µops mode writes, if the machine has them.
    pub fn uop_counters(&self, session: &Session) -> Vec<&Quantity> {
        let counting = &self.machine.setup.counting;
        let uops = counting
            .uops
            .as_ref()
            .filter(|uops| self.mode == Mode::Uops && session.can_count(uops));
        let units = counting
            .units
            .iter()
            .filter(|unit| uops.is_some() && session.can_count(unit));
        units.chain(uops).collect()
    }

    /// Adds the counts of the µops mode and the validation counters to `records`, none of which
    /// has an error. `trial` gives the code of each by its index.
    pub fn count(
        &self,
        session: &mut Session,
        records: &mut [&mut Record],
        trial: impl Fn(usize) -> Result<Trial, Error> + Sync,
    ) -> Result<()> {
        let (own, validation) = (
            self.uop_counters(session),
            &self.machine.setup.counting.validation,
        );
        let quantities: Vec<&Quantity> = own.iter().copied().chain(validation).collect();
        if quantities.is_empty() {
            return Ok(());
        }
        let indices: Vec<usize> = (0..records.len()).collect();
        for (record, tally) in
            records
                .iter_mut()
                .zip(session.count(&indices, |&index| trial(index), &quantities)?)
        {
            let counts = match tally.context("interrupted")? {
                Ok(Some(counts)) => counts,
                failure => {
                    let cause = failure.err().map(|fault| fault.cause.to_string());
                    record.fail(
                        cause.unwrap_or("the counters were taken by another program".to_owned()),
                    );
                    continue;
                }
            };
            for (quantity, &count) in own.iter().zip(&counts) {
                record.measure(&quantity.name, count, 0.0);
            }
            if !own.is_empty() {
                record.benchmark.remark(remark::COUNTED);
            }
            // llvm-exegesis gives the sum over all its runs of min_instructions instructions.
            let runs = if self.mode == Mode::Uops {
                1
            } else {
                self.options.repeats()
            };
            let snippets = (self.options.instructions() as usize)
                .div_ceil(record.benchmark.instructions.len());
            let units = f64::from(runs) * snippets as f64 * record.copies;
            let totals = validation.iter().zip(&counts[own.len()..]);
            let totals: Vec<_> = totals
                .map(|(quantity, count)| (quantity.name.clone(), (count * units).round() as i64))
                .collect();
            for measurement in &mut record.benchmark.measurements {
                measurement.validation_counters = totals.clone();
            }
        }
        Ok(())
    }
}

impl Record {
    pub fn fail(&mut self, error: String) {
        self.benchmark.measurements.clear();
        self.benchmark.error = error;
    }

    /// `helpers` of a unit's `cycles` are not the opcode's own.
    pub fn time(&mut self, cycles: &Cycles, helpers: f64, source: Source) {
        if cycles.readings.is_empty() {
            return self.fail("no reading came through undisturbed".to_owned());
        }
        for &reading in &cycles.readings {
            self.measure(self.benchmark.mode.name(), reading, helpers);
        }
        self.benchmark.remark(if source == Source::Counted {
            remark::COUNTED
        } else {
            remark::INFERRED
        });
        if cycles.state != State::Settled {
            self.benchmark.remark(remark::NOISY);
        }
    }

    /// Takes the µops and ports that timing gave. The ports have no names that LLVM knows, so they
    /// can be no measurements.
    pub fn infer(&mut self, row: &Row) {
        let Some(uops) = &row.uops else {
            return self.fail(row.note.clone());
        };
        self.measure(UOPS, uops.value, 0.0);
        self.benchmark.remark(remark::INFERRED);
        if uops.noisy {
            self.benchmark.remark(remark::NOISY);
        }
        let ports = row.port_text();
        if !ports.is_empty() {
            self.benchmark.remark(&format!("{}{ports}", remark::PORTS));
        }
    }

    fn measure(&mut self, key: &str, unit: f64, helpers: f64) {
        self.benchmark.measurements.push(Measurement {
            key: key.to_owned(),
            value: (unit - helpers).max(0.0) / self.share,
            per_snippet_value: unit.max(0.0) * self.copies,
            validation_counters: Vec::new(),
        });
    }
}
