//! Folds operators on lists.

use super::fold::{Folded, known};
use super::{Bound, Evaluator, Moment};
use crate::limits;
use crate::store::{Op, Res, Ty, Val};

impl Evaluator {
    pub(super) fn fold_list(&mut self, op: Op, ty: Ty, operands: &[Val], moment: Moment) -> Folded {
        let base = self.store.stack.len();
        let result = self.build_list(op, ty, operands, moment, base);
        self.store.stack.truncate(base);
        result
    }

    /// Leaves on the stack whatever it pushed before it found that it cannot fold.
    fn build_list(
        &mut self,
        op: Op,
        ty: Ty,
        operands: &[Val],
        moment: Moment,
        base: usize,
    ) -> Folded {
        let store = &mut self.store;
        let ty = match (op, operands) {
            (Op::Head, &[list]) => return self.element(list, 0),
            (Op::Element, &[list, index]) => {
                let index = known!(store.as_int(index));
                return self.element(list, index);
            }
            (Op::Tail, &[list]) => {
                let node = known!(store.node_if(list, Op::List));
                let Some(rest) = store.nodes.operands(node).get(1..) else {
                    return Err(store.fail("an empty list has no tail"));
                };
                store.stack.extend_from_slice(rest);
                node.ty
            }
            (Op::Slice, &[list, indices]) => {
                let (node, indices) = (
                    known!(store.node_if(list, Op::List)),
                    known!(store.node_if(indices, Op::List)),
                );
                for at in 0..indices.len {
                    let index = known!(self.store.as_int(self.store.nodes.operand(indices, at)));
                    let element = known!(self.element(list, index)?);
                    self.store.stack.push(element);
                }
                node.ty
            }
            (Op::ListConcat, &[a, b]) => {
                let (a, b) = (
                    known!(store.node_if(a, Op::List)),
                    known!(store.node_if(b, Op::List)),
                );
                store.push_operands(a);
                store.push_operands(b);
                a.ty
            }
            (Op::ListSplat, &[value, count]) => {
                let (element, count) = (known!(store.type_of(value)), known!(store.as_int(count)));
                let count = usize::try_from(count)
                    .map_err(|_| store.fail(format!("`!listsplat` cannot make {count} copies")))?;
                store.within(count, limits::ELEMENTS, "elements in a list")?;
                store.stack.resize(base + count, value);
                store.list_of(element)
            }
            (Op::ListRemove, &[list, unwanted]) => {
                let (list, unwanted) = (
                    known!(store.node_if(list, Op::List)),
                    known!(store.node_if(unwanted, Op::List)),
                );
                store.charge(list.len + unwanted.len)?;
                // Two values are equal for `!eq` if they have the same key.
                let store = &self.store;
                let key = |value: Val| {
                    Some((store.number(value), value.as_sym(), value.as_def()))
                        .filter(|&key| key != (None, None, None))
                };
                let unwanted: rustc_hash::FxHashSet<_> = store
                    .nodes
                    .operands(unwanted)
                    .iter()
                    .filter_map(|&value| key(value))
                    .collect();
                let kept = store
                    .nodes
                    .operands(list)
                    .iter()
                    .filter(|&&value| key(value).is_none_or(|key| !unwanted.contains(&key)));
                let kept: Vec<_> = kept.copied().collect();
                self.store.stack.extend(kept);
                list.ty
            }
            (Op::ListFlatten, &[list]) => {
                let node = known!(store.node_if(list, Op::List));
                let Some(inner) = store
                    .element_type(node.ty)
                    .filter(|&inner| store.element_type(inner).is_some())
                else {
                    return Ok(Some(list));
                };
                store.charge(node.len)?;
                for index in 0..node.len {
                    store.push_operands(known!(
                        store.node_if(store.nodes.operand(node, index), Op::List)
                    ));
                    store.within(
                        store.stack.len() - base,
                        limits::ELEMENTS,
                        "elements in a list",
                    )?;
                }
                inner
            }
            (Op::Through, &[first, last]) => {
                let (first, last) = (known!(store.as_int(first)), known!(store.as_int(last)));
                let step = if first <= last { 1 } else { -1 };
                self.push_range(first, i128::from(last) + i128::from(step), step)?;
                ty
            }
            (Op::Range, &[start, end, step]) => {
                let (start, end, step) = (
                    known!(store.as_int(start)),
                    known!(store.as_int(end)),
                    known!(store.as_int(step)),
                );
                self.push_range(start, end.into(), step)?;
                ty
            }
            (Op::Foreach, &[dag, body, item]) if store.dag(dag).is_some() => {
                return self.map_dag(dag, body, item, moment).map(Some);
            }
            (Op::Foreach | Op::Filter, &[list, body, item]) => {
                let list = known!(store.node_if(list, Op::List));
                for index in 0..list.len {
                    let element = self.store.nodes.operand(list, index);
                    let result = self.run_body(body, item, [element; 2], moment)?;
                    if op == Op::Foreach {
                        self.store.stack.push(result);
                    } else if known!(self.store.number(result)) != 0 {
                        self.store.stack.push(element);
                    }
                }
                ty
            }
            (Op::Foldl, &[mut total, list, _, body, item]) => {
                let list = known!(store.node_if(list, Op::List));
                for index in 0..list.len {
                    total = self.run_body(
                        body,
                        item,
                        [self.store.nodes.operand(list, index), total],
                        moment,
                    )?;
                }
                return Ok(Some(total));
            }
            _ => return Ok(None),
        };
        self.store.pop_node(Op::List, ty, base).map(Some)
    }

    /// An index out of range is no error yet, as a condition that is still open may guard it.
    fn element(&self, list: Val, index: i64) -> Folded {
        let elements = known!(self.store.operands_if(list, Op::List));
        Ok(usize::try_from(index)
            .ok()
            .and_then(|index| elements.get(index))
            .copied())
    }

    fn push_range(&mut self, start: i64, end: i128, step: i64) -> Res<()> {
        if step == 0 {
            return Err(self.store.fail("the step of `!range` is 0"));
        }
        let (distance, stride) = (
            (end - i128::from(start)) * i128::from(step.signum()),
            i128::from(step).abs(),
        );
        let count = usize::try_from((distance.max(0) + stride - 1) / stride).unwrap_or(usize::MAX);
        self.store
            .within(count, limits::ELEMENTS, "elements in a range")?;
        for index in 0..count as i64 {
            let element = self
                .store
                .int(start.wrapping_add(index.wrapping_mul(step)))?;
            self.store.stack.push(element);
        }
        Ok(())
    }

    /// Evaluates the body of the iterator whose variable is `item`.
    pub(super) fn run_body(
        &mut self,
        body: Val,
        item: Val,
        items: [Val; 2],
        moment: Moment,
    ) -> Res<Val> {
        self.store.charge(2)?;
        let stage = self.stage(
            Bound::Items(items),
            self.store.needs(item),
            Moment {
                is_final: false,
                ..moment
            },
        );
        self.resolve(body, &stage)
    }
}
