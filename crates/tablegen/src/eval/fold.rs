//! Folds operators on numbers and records, and hands on the others.

use std::cmp::Ordering;

use super::{Evaluator, Moment};
use crate::store::{DefId, Name, Op, Res, Stop, Sym, Ty, Val};

/// The result of an operator, or `None` while its operands do not decide it.
pub(super) type Folded = Res<Option<Val>>;

/// Unwraps an operand of the kind that an operator needs, or leaves the operator unfolded.
macro_rules! known {
    ($operand:expr) => {
        match $operand {
            Some(operand) => operand,
            None => return Ok(None),
        }
    };
}
pub(super) use known;

impl Evaluator {
    /// The result of an operator if its operands decide it, and otherwise the expression.
    pub fn apply(&mut self, op: Op, ty: Ty, operands: &[Val], moment: Moment) -> Res<Val> {
        match self.fold(op, ty, operands, moment)? {
            Some(result) => Ok(result),
            None => self.store.node(op, ty, operands),
        }
    }

    #[inline(always)]
    fn fold(&mut self, op: Op, ty: Ty, operands: &[Val], moment: Moment) -> Folded {
        use Op::*;
        let store = &mut self.store;
        let flag = |set: bool| Ok(Some(Val::index(set.into())));
        match (op, operands) {
            (Add | Sub | Mul | Div | And | Or | Xor | Shl | Sra | Srl, &[a, b]) => {
                let (a, b) = (known!(store.number(a)), known!(store.number(b)));
                match arithmetic(op, a, b) {
                    Ok(number) => store.int(number).map(Some),
                    Err(cause) => Err(store.fail(format!("`!{}({a}, {b})` {cause}", op.name()))),
                }
            }
            (Eq | Ne, &[a, b]) => Ok(self.equal(a, b).map(|equal| Val::bit(equal == (op == Eq)))),
            (Lt | Le | Gt | Ge, &[a, b]) => {
                let order = known!(self.order(a, b)?);
                Ok(Some(Val::bit(if order.is_eq() {
                    matches!(op, Le | Ge)
                } else {
                    order.is_lt() == matches!(op, Lt | Le)
                })))
            }
            (Not, &[a]) => flag(known!(store.number(a)) == 0),
            (LogTwo, &[a]) => match known!(store.number(a)) {
                number @ 1.. => Ok(Some(Val::index(number.ilog2() as usize))),
                number => Err(store.fail(format!("`!logtwo({number})` needs a positive number"))),
            },
            (If, &[condition, then, otherwise]) => Ok(store
                .number(condition)
                .map(|number| if number != 0 { then } else { otherwise })),
            (BitOf, &[value, index]) => store.bit_of(value, index.to_index() as u32).map(Some),
            (Initialized, &[value]) => {
                Ok((!value.is_open()).then(|| Val::index((value != Val::UNSET).into())))
            }
            (Size | Empty, &[value]) => {
                let list = store.node_if(value, List).map(|list| list.len);
                let size = known!(
                    list.or_else(|| store.text(value).map(str::len))
                        .or_else(|| store.dag(value).map(|dag| dag.args.len()))
                );
                if op == Empty {
                    flag(size == 0)
                } else {
                    store.int(size as i64).map(Some)
                }
            }
            (Cast, &[value]) => self.fold_cast(value, ty, moment),
            (IsA, &[value, wanted]) => {
                let (ty, wanted) = (known!(store.type_of(value)), Ty::from_operand(wanted));
                let is = store.converts(ty, wanted);
                let may_become = store.classes_of(wanted).is_some() && value.is_open();
                if !is && may_become {
                    Ok(None)
                } else {
                    flag(is)
                }
            }
            (Exists, &[name, wanted]) => match self.look_up(known!(name.as_sym()), moment) {
                Some(def) => flag(self.def_is_a(def, Ty::from_operand(wanted))),
                None if moment.is_final => self.store.require_all_defs().and(flag(false)),
                None => Ok(None),
            },
            (Instances, &[pattern, wanted]) if moment.is_final || !moment.in_record => self
                .instances(known!(pattern.as_sym()), Ty::from_operand(wanted), ty)
                .map(Some),
            (
                StrConcat | Interleave | Subst | Substr | Find | ToLower | ToUpper | Repr | Match,
                _,
            ) => self.fold_string(op, operands),
            (
                Con | MakeDag | GetDagArg | GetDagName | GetDagOp | GetDagOpName | SetDagArg
                | SetDagName | SetDagOp | SetDagOpName,
                _,
            ) => self.fold_dag(op, ty, operands),
            _ => self.fold_list(op, ty, operands, moment),
        }
    }

    /// Pops the conditions and values of a `!cond` from `base` up, and folds it.
    pub fn pop_cond(&mut self, ty: Ty, base: usize) -> Res<Val> {
        let cases = self.store.stack[base..].as_chunks().0;
        let first = cases
            .iter()
            .map(|&[condition, value]| (self.store.number(condition), value))
            .find(|&(number, _)| number != Some(0));
        if let Some((Some(_), value)) = first {
            self.store.stack.truncate(base);
            return Ok(self.convert(value, ty)?.unwrap_or(value));
        }
        let cond = self.store.pop_node(Op::Cond, ty, base)?;
        if first.is_none() {
            return Err(self.store.fail(format!(
                "no condition is true in `{}`",
                self.store.excerpt(cond)
            )));
        }
        Ok(cond)
    }

    /// `record.name`, which has type `ty`.
    #[inline]
    pub fn member(&mut self, record: Val, name: Sym, ty: Ty, moment: Moment) -> Res<Val> {
        let store = &mut self.store;
        let Some(id) = record.as_def() else {
            let ty = store.member_type(record, name).unwrap_or(ty);
            return store.node(Op::Member, ty, &[record, Val::string(name)]);
        };
        let def = store[id];
        let Some(slot) = store
            .seek_slot(def.head.layout, name)
            .filter(|_| moment.this != Some(id))
        else {
            let (record, name) = (store.def_name(id), store.strings.get(name));
            let cause = if moment.this == Some(id) {
                "cannot read through its own name the"
            } else {
                "has no"
            };
            return Err(store.fail(format!("`{record}` {cause} field `{name}`")));
        };
        match store.values[def.first as usize + slot] {
            value if value.is_open() => store.node(
                Op::Member,
                store.layouts.declaration(def.head.layout, slot).ty,
                &[record, Val::string(name)],
            ),
            value => Ok(value),
        }
    }

    fn equal(&self, a: Val, b: Val) -> Option<bool> {
        let texts = a.as_sym().zip(b.as_sym()).map(|(a, b)| a == b);
        let defs = || a.as_def().zip(b.as_def()).map(|(a, b)| a == b);
        texts
            .or_else(defs)
            .or_else(|| Some(self.store.number(a)? == self.store.number(b)?))
    }

    fn order(&mut self, a: Val, b: Val) -> Res<Option<Ordering>> {
        let store = &mut self.store;
        store.charge(store.text(a).map_or(0, str::len) / 32)?;
        let numbers = store.number(a).zip(store.number(b)).map(|(a, b)| a.cmp(&b));
        Ok(numbers.or_else(|| Some(store.text(a)?.cmp(store.text(b)?))))
    }

    pub(super) fn def_is_a(&self, def: DefId, ty: Ty) -> bool {
        self.store
            .is_a(self.store[self.store[def].head.parents].ty, ty)
    }

    fn look_up(&mut self, name: Sym, moment: Moment) -> Option<DefId> {
        let store = &self.store;
        let this = || {
            moment
                .this
                .filter(|&this| moment.is_final && store.def_name(this) == store.strings.get(name))
        };
        let def = store.def_named(name).or_else(this);
        self.missed_def |= def.is_none();
        def
    }

    fn fold_cast(&mut self, value: Val, to: Ty, moment: Moment) -> Folded {
        if to == Ty::STRING {
            if let Some(def) = value.as_def() {
                return self.name_as_string(def).map(Some);
            }
            if let Some(number) = self.store.number(value) {
                return self
                    .store
                    .string(itoa::Buffer::new().format(number))
                    .map(Some);
            }
        } else if let Some(name) = value
            .as_sym()
            .filter(|_| self.store.classes_of(to).is_some())
        {
            return match self.look_up(name, moment) {
                Some(def) if self.def_is_a(def, to) => Ok(Some(Val::def(def))),
                Some(def) => Err(self.wrong_record(Val::def(def), to)),
                None if moment.is_final => {
                    let message = format!("no def is named {}", self.store.excerpt(value));
                    Err(self.store.fail_unknown(name, true, message))
                }
                None => Ok(None),
            };
        }
        self.convert(value, to)
    }

    pub(super) fn name_as_string(&mut self, def: DefId) -> Res<Val> {
        match self.store[def].name {
            Name::Given(name) => Ok(Val::string(name)),
            Name::Anonymous(number) => self.store.anonymous_string(number),
        }
    }

    #[cold]
    pub(super) fn wrong_record(&mut self, value: Val, wanted: Ty) -> Stop {
        self.store.fail(format!(
            "expected the type `{}`, found {}",
            self.store.type_name(wanted),
            self.store.describe(value)
        ))
    }
}

fn arithmetic(op: Op, a: i64, b: i64) -> Result<i64, &'static str> {
    Ok(match op {
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::Div if b == 0 => return Err("divides by zero"),
        Op::Div => a.checked_div(b).ok_or("overflows")?,
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        _ if !(0..64).contains(&b) => return Err("shifts by less than 0 or more than 63"),
        Op::Shl => a << b,
        Op::Sra => a >> b,
        _ => (a as u64 >> b) as i64,
    })
}
