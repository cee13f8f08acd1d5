//! Scheduling predicates and idioms.

use exegete_model::sched::{IdiomKind, IdiomWords, PredicateWords, Test};
use exegete_tablegen::{Record, Result, Value};

use super::Lowering;

/// Classes that only combine other predicates, and the field that lists those.
const COMBINERS: [(&str, &str, Test); 6] = [
    ("CheckAll", "Predicates", Test::All),
    ("CheckAny", "Predicates", Test::Any),
    ("CheckNot", "Pred", Test::NoneOf),
    ("AllOfSchedPreds", "Predicates", Test::All),
    ("AnyOfSchedPreds", "Predicates", Test::Any),
    ("NotSchedPred", "Predicates", Test::NoneOf),
];

/// Classes that wrap one predicate, and the field that holds it.
const WRAPPERS: [(&str, &str); 3] = [
    ("MCSchedPredicate", "Pred"),
    ("MCReturnStatement", "Pred"),
    ("TIIPredicate", "Body"),
];

/// Classes that test one operand.
const OPERAND_TESTS: [(&str, Test); 10] = [
    ("CheckIsRegOperand", Test::IsRegister),
    ("CheckIsImmOperand", Test::IsImmediate),
    ("CheckRegOperand", Test::Register),
    ("CheckInvalidRegOperand", Test::Register),
    ("CheckRegOperandSimple", Test::Equal),
    ("CheckImmOperandSimple", Test::Equal),
    ("CheckImmOperand", Test::Equal),
    ("CheckImmOperand_s", Test::Equal),
    ("CheckImmOperandLT", Test::Less),
    ("CheckImmOperandGT", Test::Greater),
];

/// LLVM defines these as false for a machine-code instruction.
const NEVER: [&str; 4] = [
    "MCFalse",
    "CheckPseudo",
    "CheckNonPortable",
    "CheckIsVRegOperand",
];

impl<'a> Lowering<'a> {
    pub(super) fn predicate(&mut self, record: Record<'a>) -> Result<u32> {
        if let Some(&address) = self.predicates.get(&record) {
            return Ok(address);
        }
        // A predicate that contains itself finds this, and is opaque.
        self.predicates.insert(record, 0);
        let address = self.lower_predicate(record)?;
        self.predicates.insert(record, address);
        Ok(address)
    }

    fn lower_predicate(&mut self, record: Record<'a>) -> Result<u32> {
        if let Some((_, field)) = WRAPPERS.iter().find(|(class, _)| record.is_a(class)) {
            return self.predicate(record.def(field)?);
        }
        if let Some(&(_, field, test)) = COMBINERS.iter().find(|(class, ..)| record.is_a(class)) {
            let parts = record
                .defs(field)
                .or_else(|_| record.def(field).map(|part| vec![part]))?;
            let parts = parts.into_iter().map(|part| self.predicate(part));
            let parts = parts.collect::<Result<Vec<_>>>()?;
            return Ok(self.combine(test, &parts));
        }
        if let Some(&(_, test)) = OPERAND_TESTS.iter().find(|(class, _)| record.is_a(class)) {
            return self.operand_test(record, test);
        }
        if record.is_a("MCOpcodeSwitchStatement") {
            return self.switch(record);
        }
        let mut words = PredicateWords::default();
        let test = if record.is_a("MCTrue") {
            Test::All
        } else if NEVER.iter().any(|class| record.is_a(class)) {
            Test::Any
        } else if record.is_a("CheckOpcode") {
            words.opcodes = self.opcode_list(record, "ValidOpcodes")?;
            Test::Opcode
        } else if record.is_a("CheckNumOperands") {
            words.number = record.get("NumOps")?;
            Test::OperandCount
        } else if record.is_a("CheckSameRegOperand") {
            words.operand = record.get("FirstIndex")?;
            words.number = record.get("SecondIndex")?;
            Test::SameRegister
        } else if record.is_a("FeatureSchedPredicate") {
            let feature = record.def("Feature")?.name();
            self.tested_features.insert(feature);
            words.name = self.pool.text(feature);
            Test::Feature
        } else if let Ok(function) = record.string("MCInstFnName") {
            words.function = self.pool.text(unqualified(function));
            Test::Call
        } else {
            words.name = self.name(record);
            Test::Opaque
        };
        words.test = test as u32;
        Ok(words.write(&mut self.pool))
    }

    fn operand_test(&mut self, record: Record<'a>, test: Test) -> Result<u32> {
        let function = record.string("FunctionMapper").unwrap_or_default();
        let mut words = PredicateWords {
            test: test as u32,
            operand: record.get("OpIndex")?,
            function: self.pool.text(unqualified(function)),
            ..PredicateWords::default()
        };
        let compared = record.value("ImmVal").or(record.value("Reg"));
        match compared {
            Some(Value::Def(register)) => words.name = self.pool.text(register.name()),
            Some(Value::String(constant)) => words.name = self.pool.text(unqualified(constant)),
            Some(_) => words.number = record.get::<i32>("ImmVal")?.cast_unsigned(),
            None => {}
        }
        let address = words.write(&mut self.pool);
        // With nothing to compare with, the test is that the value is not zero.
        if test == Test::Equal && compared.is_none() {
            return Ok(self.combine(Test::NoneOf, &[address]));
        }
        Ok(address)
    }

    fn switch(&mut self, record: Record<'a>) -> Result<u32> {
        let (mut guards, mut arms) = (Vec::new(), Vec::new());
        for case in record.defs("Cases")? {
            let guard = PredicateWords {
                test: Test::Opcode as u32,
                opcodes: self.opcode_list(case, "Opcodes")?,
                ..PredicateWords::default()
            };
            let guard = guard.write(&mut self.pool);
            let body = self.predicate(case.def("CaseStmt")?)?;
            guards.push(guard);
            arms.push(self.combine(Test::All, &[guard, body]));
        }
        let otherwise = self.combine(Test::NoneOf, &guards);
        let body = self.predicate(record.def("DefaultCase")?)?;
        arms.push(self.combine(Test::All, &[otherwise, body]));
        Ok(self.combine(Test::Any, &arms))
    }

    fn combine(&mut self, test: Test, parts: &[u32]) -> u32 {
        let words = PredicateWords {
            test: test as u32,
            parts: self.pool.list(parts),
            ..PredicateWords::default()
        };
        words.write(&mut self.pool)
    }

    fn opcode_list(&mut self, record: Record<'a>, field: &str) -> Result<u32> {
        let instructions = record.defs(field)?.into_iter();
        let opcodes: Vec<u32> = instructions
            .filter_map(|i| self.opcodes.number(i))
            .collect();
        Ok(self.pool.list(&opcodes))
    }

    pub(super) fn idioms(&mut self, model: Record<'a>) -> Result<u32> {
        let mut idioms = Vec::new();
        for function in self.of_model("STIPredicate", Some(model)) {
            let kind = match function.def("Declaration")?.string("Name")? {
                "isZeroIdiom" => IdiomKind::Zero,
                "isDependencyBreaking" => IdiomKind::BreaksDependency,
                "isOptimizableRegisterMove" => IdiomKind::Move,
                _ => continue,
            };
            for class in function.defs("Classes")? {
                let words = IdiomWords {
                    kind: kind as u32,
                    opcodes: self.opcode_list(class, "Opcodes")?,
                    predicate: self.predicate(class.def("Predicate")?)?,
                    inputs: self.pool.list(&class.get::<Vec<u32>>("OperandIndices")?),
                };
                idioms.push(words.write(&mut self.pool));
            }
        }
        Ok(self.pool.list(&idioms))
    }
}

fn unqualified(name: &str) -> &str {
    name.rsplit("::").next().unwrap_or(name)
}
