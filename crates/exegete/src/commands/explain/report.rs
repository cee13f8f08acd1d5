//! Explanations in words and figures, ready for any format.

use std::collections::{BTreeMap, HashMap};

use exegete_explain::{Bound, Costs, Explainer, Explanation, Line};
use exegete_isa::{Flow, Style, Syntax, Text};
use serde::Serialize;

use super::{Origin, Subject};

const ASSUMPTIONS: &str = "Cache misses and branch mispredictions are not modelled.";

#[derive(Serialize)]
pub struct Report {
    /// The binary, or the file of assembly.
    pub code: String,
    /// Where the costs are from.
    pub costs: String,
    pub assumptions: &'static str,
    pub pieces: Vec<Piece>,
}

/// A loop or a block.
#[derive(Serialize)]
pub struct Piece {
    pub location: String,
    pub kind: &'static str,
    pub function: Option<String>,
    /// The lines of the file that most of its instructions are from.
    pub source: Option<String>,
    /// In percent of the profile.
    pub share: Option<f64>,
    pub cycles: f64,
    pub bottleneck: &'static str,
    pub bounds: Vec<Limit>,
    pub instructions: Vec<Instruction>,
    pub notes: Vec<String>,
    /// What `cycles` leaves out, an instruction each.
    pub uncosted: Vec<String>,
    /// Where LLVM's model disagrees with the measurements, an opcode each.
    pub llvm_errors: Vec<String>,
}

#[derive(Serialize)]
pub struct Limit {
    pub name: &'static str,
    pub cycles: f64,
    pub why: String,
}

#[derive(Serialize)]
pub struct Instruction {
    pub place: String,
    pub source: Option<String>,
    pub share: Option<f64>,
    pub opcode: &'static str,
    pub asm: String,
    pub latency: Option<f64>,
    pub uops: Option<f64>,
    pub ports: String,
    /// Its cycles in the critical chain, if it is in it.
    pub chain: Option<f64>,
    /// It needs the ports that are the bottleneck.
    pub on_busiest_ports: bool,
    pub note: String,
}

fn rounded(value: f64) -> f64 {
    (value * 1000.0).round() / 1000.0
}

fn counted(count: f64, one: &str, many: &str) -> String {
    format!(
        "{} {}",
        rounded(count),
        if count == 1.0 { one } else { many }
    )
}

impl Report {
    /// `errors` has the figures that LLVM gets wrong, by opcode.
    pub fn new(
        code: String,
        costs: String,
        subjects: Vec<Subject>,
        mut explainer: Explainer<impl Costs>,
        errors: &HashMap<String, Vec<String>>,
        syntax: Syntax,
    ) -> Self {
        let piece = |subject: Subject| {
            let explanation = explainer.explain(&subject.code);
            Piece::new(subject, &explanation, &explainer.costs, errors, syntax)
        };
        Self {
            code,
            costs,
            assumptions: ASSUMPTIONS,
            pieces: subjects.into_iter().map(piece).collect(),
        }
    }
}

impl Piece {
    fn new(
        subject: Subject,
        explanation: &Explanation,
        costs: &impl Costs,
        errors: &HashMap<String, Vec<String>>,
        syntax: Syntax,
    ) -> Self {
        let style = if subject.share.is_some() {
            Style::listing(syntax)
        } else {
            syntax.into()
        };
        let source = source_lines(&subject.origins);
        let lines = explanation.lines.iter().zip(subject.origins);
        let instructions: Vec<_> = lines
            .map(|(line, origin)| Instruction::new(line, origin, explanation, costs, style))
            .collect();
        let uncosted = explanation
            .lines
            .iter()
            .zip(&instructions)
            .filter_map(|(line, shown)| {
                let calls = matches!(
                    costs.isa().effects(&line.inst).flow(),
                    Flow::Call | Flow::IndirectCall
                );
                let why = line
                    .cost
                    .gap
                    .as_deref()
                    .or(calls.then_some("what it calls is not counted"))?;
                Some(format!("`{}` at {}: {why}", shown.asm, shown.place))
            });
        let wrong = instructions
            .iter()
            .filter_map(|shown| Some((shown.opcode, errors.get(shown.opcode)?)));
        let wrong = BTreeMap::from_iter(wrong).into_iter();
        let limit = |bound: Bound| Limit {
            name: bound.name(),
            cycles: rounded(explanation.bounds[bound]),
            why: why(bound, explanation, costs),
        };
        Self {
            location: subject.location,
            kind: if subject.is_loop { "loop" } else { "block" },
            function: subject.function,
            source,
            share: subject.share.map(rounded),
            cycles: rounded(explanation.cycles),
            bottleneck: explanation.bottleneck.name(),
            bounds: Bound::ALL.map(limit).into(),
            notes: subject.notes,
            uncosted: uncosted.collect(),
            llvm_errors: wrong
                .map(|(opcode, errors)| format!("{opcode}: {}", errors.join("; ")))
                .collect(),
            instructions,
        }
    }

    /// What it is, and where.
    pub fn heading(&self) -> String {
        let mut heading = format!("{} at {}", self.kind, self.location);
        heading.extend(
            self.function
                .as_ref()
                .map(|function| format!(" in {function}")),
        );
        heading.extend(self.source.as_ref().map(|source| format!(" ({source})")));
        heading.extend(
            self.share
                .map(|share| format!(", {share:.1}% of the profile")),
        );
        heading
    }

    pub fn verdict(&self) -> String {
        let at_least = if self.uncosted.is_empty() {
            ""
        } else {
            "at least "
        };
        format!(
            "{at_least}{:.2} cycles an iteration; bottleneck: {}",
            self.cycles, self.bottleneck
        )
    }
}

fn why(bound: Bound, explanation: &Explanation, costs: &impl Costs) -> String {
    let count =
        |test: fn(&Line) -> bool| explanation.lines.iter().filter(|line| test(line)).count() as f64;
    match bound {
        Bound::Dependency if explanation.bounds[bound] == 0.0 => {
            "no iteration waits for another".to_owned()
        }
        Bound::Dependency => {
            let length = counted(
                count(|line| line.in_chain.is_some()),
                "instruction",
                "instructions",
            );
            let through = if count(|line| line.waits_for_store) > 0.0 {
                ", through memory"
            } else {
                ""
            };
            format!("each iteration waits for an earlier one: a chain of {length}{through}")
        }
        Bound::Ports if explanation.busiest == 0 => "no port is needed".to_owned(),
        Bound::Ports => {
            let cycles = explanation.bounds[bound] * f64::from(explanation.busiest.count_ones());
            let loss = explanation.scheduling_loss;
            let mut why = format!(
                "{} of work for {}",
                counted(cycles - loss, "cycle", "cycles"),
                costs.units(explanation.busiest)
            );
            why.extend((loss >= 0.05).then(|| format!(", and {loss:.1} lost in scheduling")));
            why
        }
        Bound::Dispatch => format!(
            "{}, {} a cycle",
            counted(explanation.uops, "µop", "µops"),
            costs.width()
        ),
        Bound::FrontEnd => {
            let length = counted(count(|_| true), "instruction", "instructions");
            let taken = counted(
                count(|line| line.is_taken),
                "taken branch",
                "taken branches",
            );
            format!("{length} in {} bytes, {taken}", explanation.bytes)
        }
    }
}

impl Instruction {
    fn new(
        line: &Line,
        origin: Origin,
        explanation: &Explanation,
        costs: &impl Costs,
        style: Style,
    ) -> Self {
        let (isa, mut asm) = (costs.isa(), Text::default());
        isa.print(&line.inst, line.address, style, &mut asm);
        let ports = line
            .demands()
            .map(|demand| format!("{}*{}", rounded(demand.cycles), costs.units(demand.units)));
        let is_known = line.cost.gap.is_none();
        let notes = [
            (!is_known, "NO COST"),
            (line.is_fused, "fused with the next"),
            (line.waits_for_store, "waits for a store"),
            (!line.cost.remark.is_empty(), line.cost.remark),
        ];
        let notes: Vec<&str> = notes
            .into_iter()
            .filter_map(|(holds, note)| holds.then_some(note))
            .collect();
        Self {
            place: origin.place,
            source: origin.source,
            share: origin.share.map(rounded),
            opcode: isa.opcode(line.inst.opcode()).name(),
            asm: asm.to_string(),
            latency: line.cost.latency().filter(|_| is_known).map(rounded),
            uops: is_known.then(|| rounded(line.uops())),
            ports: Vec::from_iter(ports).join("+"),
            chain: line.in_chain.map(rounded),
            on_busiest_ports: explanation.bottleneck == Bound::Ports
                && line
                    .demands()
                    .any(|demand| demand.units & !explanation.busiest == 0),
            note: notes.join("; "),
        }
    }

    /// Its source line, without the folder.
    pub fn line(&self) -> &str {
        let source = self.source.as_deref().unwrap_or_default();
        source.rsplit('/').next().unwrap_or(source)
    }
}

fn source_lines(origins: &[Origin]) -> Option<String> {
    let mut by_file: BTreeMap<&str, Vec<u32>> = BTreeMap::new();
    for (file, line) in origins
        .iter()
        .filter_map(|origin| origin.source.as_ref()?.rsplit_once(':'))
    {
        by_file.entry(file).or_default().extend(line.parse::<u32>());
    }
    let (file, lines) = by_file.into_iter().max_by_key(|(_, lines)| lines.len())?;
    let (first, last) = (lines.iter().min()?, lines.iter().max()?);
    Some(if first == last {
        format!("{file}:{first}")
    } else {
        format!("{file}:{first}-{last}")
    })
}
