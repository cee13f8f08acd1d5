//! Between LLVM's registers and the planner's views of them.

use exegete_isa::{Isa, Reg};
use rustc_hash::FxHashMap;

use super::Dialect;
use crate::plan::View;

pub struct Names {
    views: FxHashMap<Reg, View>,
    registers: FxHashMap<View, Reg>,
}

impl Names {
    pub(super) fn new(isa: &Isa, dialect: &dyn Dialect) -> Self {
        let named = || {
            isa.registers().filter_map(|register| {
                Some((register.id(), tuple_named(register.name(), dialect)?))
            })
        };
        Self {
            views: named().collect(),
            registers: named().map(|(reg, view)| (view, reg)).collect(),
        }
    }

    pub fn view(&self, reg: Reg) -> Option<View> {
        self.views.get(&reg).copied()
    }

    /// A group that has no name of its own goes by its first register.
    pub fn register(&self, view: View) -> Reg {
        let named = self
            .registers
            .get(&view)
            .or_else(|| self.registers.get(&View { span: 1, ..view }));
        named.copied().unwrap_or(Reg::NONE)
    }
}

/// One register, or a list of consecutive ones such as `Q1_Q2`.
fn tuple_named(name: &str, dialect: &dyn Dialect) -> Option<View> {
    dialect.view_named(name).or_else(|| {
        let mut members = name.split('_').map(|member| dialect.view_named(member));
        members.try_fold(None, |tuple: Option<View>, member| {
            let member = member?;
            let Some(tuple) = tuple else {
                return Some(Some(member));
            };
            let follows = dialect.has_lists(member.file)
                && member.file == tuple.file
                && member.number == tuple.number + tuple.span;
            follows.then_some(Some(View {
                span: tuple.span + member.span,
                ..tuple
            }))
        })?
    })
}
