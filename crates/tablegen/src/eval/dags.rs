//! Folds operators on dags.

use super::fold::{Folded, known};
use super::{Evaluator, Moment};
use crate::store::{Op, Res, Ty, Val};

impl Evaluator {
    pub(super) fn fold_dag(&mut self, op: Op, ty: Ty, operands: &[Val]) -> Folded {
        if let (Op::MakeDag, &[operator, values, names]) = (op, operands) {
            return self.make_dag(operator, values, names);
        }
        let store = &self.store;
        let dag = known!(store.dag(operands[0]));
        let (operator, name, end) = (dag.operator, dag.name, 2 * dag.args.len());
        match (op, &operands[1..]) {
            (Op::Con, &[other]) => self.concatenate_dags(operands[0], other),
            (Op::GetDagOp, _)
                if store
                    .type_of(operator)
                    .is_none_or(|found| store.is_a(found, ty)) =>
            {
                Ok(Some(operator))
            }
            (Op::GetDagOp, _) => Err(self.wrong_record(operator, ty)),
            (Op::GetDagOpName, _) => Ok(Some(name)),
            (Op::SetDagOp, &[operator]) if operator.as_def().is_some() => {
                self.edit_dag(operands[0], end, &[operator, Val::UNSET])
            }
            (Op::SetDagOpName, &[name]) if name.as_sym().is_some() => {
                self.edit_dag(operands[0], end + 1, &[name])
            }
            (Op::GetDagArg | Op::GetDagName, &[key]) => {
                let index = known!(self.argument_index(op, operands[0], key)?);
                let [value, name] = known!(self.store.dag(operands[0])).args[index];
                let fits = self
                    .store
                    .type_of(value)
                    .is_none_or(|found| self.store.converts(found, ty));
                Ok(Some(if op == Op::GetDagName {
                    name
                } else if fits {
                    value
                } else {
                    Val::UNSET
                }))
            }
            (Op::SetDagArg | Op::SetDagName, &[key, new])
                if op == Op::SetDagArg || !new.is_open() =>
            {
                let index = known!(self.argument_index(op, operands[0], key)?);
                self.edit_dag(
                    operands[0],
                    2 * index + usize::from(op == Op::SetDagName),
                    &[new],
                )
            }
            _ => Ok(None),
        }
    }

    /// `dag` with its operands from `at` on replaced.
    fn edit_dag(&mut self, dag: Val, at: usize, replacements: &[Val]) -> Folded {
        let base = self.store.stack.len();
        self.store.push_operands(known!(self.store.node_of(dag)));
        self.store.stack[base + at..][..replacements.len()].copy_from_slice(replacements);
        self.store.pop_node(Op::Dag, Ty::DAG, base).map(Some)
    }

    fn argument_index(&mut self, op: Op, dag: Val, key: Val) -> Res<Option<usize>> {
        let store = &mut self.store;
        let args = known!(store.dag(dag)).args;
        let (index, searched) = match key.as_sym() {
            Some(name) => (
                args.iter().position(|arg| arg[1].as_sym() == Some(name)),
                args.len(),
            ),
            None => (
                usize::try_from(known!(store.as_int(key)))
                    .ok()
                    .filter(|&index| index < args.len()),
                0,
            ),
        };
        if index.is_none() {
            return Err(store.fail(format!(
                "`!{}` finds no argument {} in `{}`",
                op.name(),
                store.excerpt(key),
                store.excerpt(dag)
            )));
        }
        store.charge(searched / 4)?;
        Ok(index)
    }

    fn concatenate_dags(&mut self, first: Val, second: Val) -> Folded {
        let store = &mut self.store;
        let (a, b) = (known!(store.dag(first)), known!(store.dag(second)));
        if [a.operator, b.operator]
            .iter()
            .any(|&operator| operator != Val::UNSET && operator.as_def().is_none())
        {
            return Ok(None);
        }
        let either = |a: Val, b: Val| if a == Val::UNSET { b } else { a };
        let (operator, name) = (either(a.operator, b.operator), either(a.name, b.name));
        if operator != either(b.operator, a.operator) {
            return Err(store.fail(format!(
                "`!con` joins dags with different operators: `{}` and `{}`",
                store.excerpt(first),
                store.excerpt(second)
            )));
        }
        let base = store.stack.len();
        for dag in [first, second] {
            store.push_operands(store.nodes.get(dag));
            store.stack.truncate(store.stack.len() - 2);
        }
        store.stack.extend([operator, name]);
        store.pop_node(Op::Dag, Ty::DAG, base).map(Some)
    }

    fn make_dag(&mut self, operator: Val, values: Val, names: Val) -> Folded {
        let store = &mut self.store;
        let list = |value: Val| {
            if value == Val::UNSET {
                Some(None)
            } else {
                store.node_if(value, Op::List).map(Some)
            }
        };
        let (values, names) = (known!(list(values)), known!(list(names)));
        let len = known!(values.or(names)).len;
        if names.is_some_and(|names| {
            names.len != len
                || store
                    .nodes
                    .operands(names)
                    .iter()
                    .any(|name| name.is_open())
        }) {
            return Ok(None);
        }
        let base = store.stack.len();
        for index in 0..len {
            store.stack.extend(
                [values, names]
                    .map(|list| list.map_or(Val::UNSET, |list| store.nodes.operand(list, index))),
            );
        }
        store.stack.extend([operator, Val::UNSET]);
        store.pop_node(Op::Dag, Ty::DAG, base).map(Some)
    }

    /// `!foreach` over the operator and the leaves of a dag.
    pub(super) fn map_dag(&mut self, dag: Val, body: Val, item: Val, moment: Moment) -> Res<Val> {
        let (node, base) = (self.store.nodes.get(dag), self.store.stack.len());
        self.store.push_operands(node);
        let operator = base + node.len - 2;
        for at in std::iter::once(operator).chain((base..operator).step_by(2)) {
            let part = self.store.stack[at];
            self.store.stack[at] = if at != operator && self.store.dag(part).is_some() {
                self.nested(|this| this.map_dag(part, body, item, moment))?
            } else {
                self.run_body(body, item, [part; 2], moment)?
            };
        }
        self.store.pop_node(Op::Dag, Ty::DAG, base)
    }
}
