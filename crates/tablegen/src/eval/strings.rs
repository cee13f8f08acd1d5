//! Folds operators on strings.

use super::Evaluator;
use super::fold::{Folded, known};
use crate::limits;
use crate::store::{Op, Res, Val};

impl Evaluator {
    pub(super) fn fold_string(&mut self, op: Op, operands: &[Val]) -> Folded {
        let store = &mut self.store;
        let text = match (op, operands) {
            (Op::StrConcat, &[a, b]) if a.as_sym().and(b.as_sym()).is_some() => {
                store.stack.extend([a, b]);
                return store.join_stack(store.stack.len() - 2).map(Some);
            }
            (Op::Interleave, &[list, separator]) => return self.interleave(list, separator),
            (Op::ToLower, &[text]) => known!(store.text(text)).to_ascii_lowercase(),
            (Op::ToUpper, &[text]) => known!(store.text(text)).to_ascii_uppercase(),
            (Op::Repr, &[value]) if !value.is_open() => {
                let text = store.repr(value, limits::STRING_BYTES);
                store.charge(text.len() / 2)?;
                text
            }
            (Op::Subst, &[old, new, value]) => {
                let is_variable = |operand: &Val| {
                    store
                        .node_of(*operand)
                        .is_some_and(|node| node.op.is_variable())
                };
                if operands.iter().all(|operand| operand.as_def().is_some())
                    || operands.iter().all(is_variable)
                {
                    return Ok(Some(if old == value { new } else { value }));
                }
                let (old_text, new_text, text) = (
                    known!(store.text(old)),
                    known!(store.text(new)),
                    known!(store.text(value)),
                );
                let occurs = !old_text.is_empty() && text.contains(old_text);
                let count = if occurs {
                    text.matches(old_text).count()
                } else {
                    0
                };
                store.reserve_string(
                    (text.len() - count * old_text.len() + count * new_text.len()).max(text.len()),
                )?;
                store.charge(count / 2)?;
                if count == 0 {
                    return Ok(Some(Val::string(value.to_sym())));
                }
                let [old, new, text] =
                    [old, new, value].map(|operand| store.strings.get(operand.to_sym()));
                text.replace(old, new)
            }
            (Op::Substr, &[value, start, len]) => {
                let len = known!(store.as_int(len));
                let start = known!(self.position(op, value, start)?);
                let store = &mut self.store;
                let len = usize::try_from(len)
                    .map_err(|_| store.fail(format!("`!substr` cannot take {len} bytes")))?;
                let text = known!(store.text(value));
                let Some(part) = text
                    .get(start..text.len().min(start.saturating_add(len)))
                    .map(str::to_owned)
                else {
                    return Err(store.fail(format!(
                        "`!substr` splits a character of {}",
                        store.excerpt(value)
                    )));
                };
                return Ok(Some(Val::text(
                    store.string(&part)?.to_sym(),
                    value.is_code(),
                )));
            }
            (Op::Find, &[value, wanted, start]) if wanted.as_sym().is_some() => {
                let start = known!(self.position(op, value, start)?);
                let store = &mut self.store;
                let rest = &known!(store.text(value)).as_bytes()[start..];
                let found = memchr::memmem::find(rest, known!(store.text(wanted)).as_bytes());
                store.charge(4 + found.unwrap_or(rest.len()) / 8)?;
                return store
                    .int(found.map_or(-1, |at| (start + at) as i64))
                    .map(Some);
            }
            (Op::Match, &[text, pattern]) => {
                let found = self.matches(known!(text.as_sym()), known!(pattern.as_sym()))?;
                return Ok(Some(Val::bit(found)));
            }
            _ => return Ok(None),
        };
        store.string(&text).map(Some)
    }

    /// `start` as an offset into the string `value`.
    fn position(&mut self, op: Op, value: Val, start: Val) -> Res<Option<usize>> {
        let store = &mut self.store;
        let (len, start) = (known!(store.text(value)).len(), known!(store.as_int(start)));
        match usize::try_from(start) {
            Ok(start) if start <= len => Ok(Some(start)),
            _ => Err(store.fail(format!(
                "`!{}` starts at {start}, outside 0...{len} of {}",
                op.name(),
                store.excerpt(value)
            ))),
        }
    }

    fn interleave(&mut self, list: Val, separator: Val) -> Folded {
        let store = &mut self.store;
        let (list, separator) = (
            known!(store.node_if(list, Op::List)),
            known!(separator.as_sym()),
        );
        store.charge(3 * list.len)?;
        let (mut text, mut code) = (String::new(), false);
        for (index, &element) in store.nodes.operands(list).iter().enumerate() {
            if index > 0 {
                text.push_str(store.strings.get(separator));
                code |= element.is_code();
            }
            match store.text(element) {
                Some(part) => text.push_str(part),
                None => text.push_str(itoa::Buffer::new().format(known!(store.number(element)))),
            }
            if text.len() > limits::STRING_BYTES {
                break;
            }
        }
        Ok(Some(Val::text(store.string(&text)?.to_sym(), code)))
    }
}
