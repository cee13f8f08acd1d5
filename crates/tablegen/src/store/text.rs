//! Values and records as TableGen text, in the format of llvm-tblgen.

use std::fmt::{self, Write};

use super::{DefId, Head, Node, Op, Run, Store, Ty, Val};

/// A string that refuses to grow past a length.
struct Bounded {
    text: String,
    limit: usize,
}

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let fits = text.floor_char_boundary(self.limit - self.text.len());
        self.text.push_str(&text[..fits]);
        if fits == text.len() {
            Ok(())
        } else {
            Err(fmt::Error)
        }
    }
}

/// Writes `items` with `, ` between them.
fn separated<W: Write, T>(
    out: &mut W,
    items: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut W, T) -> fmt::Result,
) -> fmt::Result {
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.write_str(", ")?;
        }
        write(out, item)?;
    }
    Ok(())
}

impl Store {
    /// The start of a value's text, for a message.
    pub fn excerpt(&self, value: Val) -> String {
        let mut out = Bounded {
            text: String::new(),
            limit: 200,
        };
        let cut = self.write_value(&mut out, value).is_err();
        out.text + if cut { " ..." } else { "" }
    }

    /// A value and its type, for a message.
    pub fn describe(&self, value: Val) -> String {
        match self.type_of(value) {
            Some(ty) => format!("`{}` of type `{}`", self.excerpt(value), self.type_name(ty)),
            None => "`?`".to_owned(),
        }
    }

    /// What `!repr` gives, or a start of it that is longer than `limit`.
    pub fn repr(&self, value: Val, limit: usize) -> String {
        let mut out = Bounded {
            text: String::new(),
            limit: limit + 8,
        };
        // The caller tells a cut text by its length.
        let _ = match value.as_def() {
            Some(def) => self.write_def(&mut out, def),
            None => self.write_value(&mut out, value),
        };
        out.text
    }

    pub fn write_value(&self, out: &mut impl Write, value: Val) -> fmt::Result {
        if let Some(text) = self.text(value) {
            let (open, close) = if value.is_code() {
                ("[{", "}]")
            } else {
                ("\"", "\"")
            };
            [open, text, close]
                .into_iter()
                .try_for_each(|part| out.write_str(part))
        } else if let Some(def) = value.as_def() {
            out.write_str(self.def_name(def))
        } else if let Some(bit) = value.as_bit() {
            out.write_char(if bit { '1' } else { '0' })
        } else if let Some(number) = self.as_int(value) {
            out.write_str(itoa::Buffer::new().format(number))
        } else if self.width(value).is_some() {
            out.write_str("{ ")?;
            separated(out, self.single_bits(value).rev(), |out, bit| {
                self.write_bit(out, bit)
            })?;
            out.write_str(" }")
        } else if let Some(node) = self.node_of(value) {
            self.write_node(out, value, node)
        } else {
            out.write_char('?')
        }
    }

    /// Writes the first bit of `run`.
    pub fn write_bit(&self, out: &mut impl Write, run: Run) -> fmt::Result {
        self.write_value(out, run.known(0).map_or(run.source, Val::bit))?;
        if run.source.is_open() && self.type_of(run.source) != Some(Ty::BIT) {
            write!(out, "{{{}}}", run.start)?;
        }
        Ok(())
    }

    fn write_values(&self, out: &mut impl Write, values: &[Val]) -> fmt::Result {
        separated(out, values, |out, &value| self.write_value(out, value))
    }

    fn write_named(&self, out: &mut impl Write, [value, name]: [Val; 2]) -> fmt::Result {
        self.write_value(out, value)?;
        self.text(name)
            .map_or(Ok(()), |name| write!(out, ":${name}"))
    }

    fn write_node(&self, out: &mut impl Write, value: Val, node: Node) -> fmt::Result {
        let operands = self.nodes.operands(node);
        if let Some(dag) = self.dag(value) {
            out.write_char('(')?;
            self.write_named(out, [dag.operator, dag.name])?;
            if !dag.args.is_empty() {
                out.write_char(' ')?;
            }
            separated(out, dag.args, |out, &arg| self.write_named(out, arg))?;
            return out.write_char(')');
        }
        let mut infix = |between: &str, after: &str| {
            self.write_value(out, operands[0])?;
            out.write_str(between)?;
            match self.text(operands[1]) {
                Some(name) => out.write_str(name)?,
                None => self.write_value(out, operands[1])?,
            }
            out.write_str(after)
        };
        match node.op {
            Op::Member => infix(".", ""),
            Op::BitOf => infix("{", "}"),
            Op::Element | Op::Slice => infix("[", "]"),
            Op::Through => infix("...", ""),
            Op::List => {
                out.write_char('[')?;
                self.write_values(out, operands)?;
                out.write_char(']')
            }
            Op::Anonymous => out.write_str(self.anonymous.name(operands[0].to_index() as u32)),
            Op::Call => self.write_call(out, node.ty, operands),
            op if op.is_variable() => out.write_str(self.strings.get(operands[0].to_sym())),
            _ => self.write_operator(out, node, operands),
        }
    }

    fn write_call(&self, out: &mut impl Write, ty: Ty, operands: &[Val]) -> fmt::Result {
        let (positional, named) = operands[1..].split_at(operands[0].to_index());
        let parameters = &self[self[self.called_class(ty)].template];
        let positional = positional
            .iter()
            .enumerate()
            .map(|(index, &value)| (index.to_string(), value));
        let named = named.as_chunks().0.iter().map(|&[index, value]| {
            (
                format!(
                    "\"{}\"",
                    self.excerpt(parameters[index.to_index()].variable)
                ),
                value,
            )
        });
        write!(out, "{}<", self.type_name(ty))?;
        separated(out, positional.chain(named), |out, (key, value)| {
            write!(out, "{key}: ")?;
            self.write_value(out, value)
        })?;
        out.write_char('>')
    }

    fn write_operator(&self, out: &mut impl Write, node: Node, operands: &[Val]) -> fmt::Result {
        write!(out, "!{}", node.op.name())?;
        let (ty, operands) = match node.op {
            Op::Cast | Op::GetDagArg => (Some(node.ty), operands),
            Op::IsA | Op::Exists | Op::Instances => {
                (Some(Ty::from_operand(operands[1])), &operands[..1])
            }
            _ => (None, operands),
        };
        if let Some(ty) = ty {
            write!(out, "<{}>", self.type_name(ty))?;
        }
        out.write_char('(')?;
        match (node.op, operands) {
            (Op::Foreach | Op::Filter, &[list, body, item]) => {
                self.write_values(out, &[item, list, body])?
            }
            (Op::Foldl, &[start, list, total, body, item]) => {
                self.write_values(out, &[start, list, total, item, body])?
            }
            (Op::Cond, _) => separated(out, operands.as_chunks().0, |out, &[condition, value]| {
                self.write_value(out, condition)?;
                out.write_str(": ")?;
                self.write_value(out, value)
            })?,
            _ => self.write_values(out, operands)?,
        }
        out.write_char(')')
    }

    /// Writes `type name = value`.
    pub fn write_declaration(
        &self,
        out: &mut impl Write,
        ty: Ty,
        name: &str,
        value: Val,
    ) -> fmt::Result {
        match ty {
            Ty::BIT => out.write_str("bit")?,
            Ty::STRING if value.is_code() => out.write_str("code")?,
            _ => out.write_str(&self.type_name(ty))?,
        }
        [" ", name, " = "]
            .into_iter()
            .try_for_each(|part| out.write_str(part))?;
        self.write_value(out, value)
    }

    pub fn write_field(
        &self,
        out: &mut impl Write,
        head: &Head,
        slot: usize,
        value: Val,
    ) -> fmt::Result {
        let declaration = self.layouts.declaration(head.layout, slot);
        if declaration.keyword {
            out.write_str("field ")?;
        }
        self.write_declaration(
            out,
            declaration.ty,
            self.strings.get(self.layouts.names(head.layout)[slot]),
            value,
        )
    }

    pub fn write_def(&self, out: &mut impl Write, def: DefId) -> fmt::Result {
        out.write_str(self.def_name(def))?;
        self.write_body(out, &self[def].head, self.values_of(def))
    }

    /// Writes all that follows a record's name and template arguments.
    pub fn write_body(&self, out: &mut impl Write, head: &Head, values: &[Val]) -> fmt::Result {
        out.write_str(" {")?;
        for (index, class) in self.superclasses(head.parents).enumerate() {
            out.write_str(if index == 0 { "\t// " } else { " " })?;
            out.write_str(self.class_name(class))?;
        }
        out.write_char('\n')?;
        for keyword in [true, false] {
            for (slot, &value) in values.iter().enumerate() {
                if self.layouts.declaration(head.layout, slot).keyword == keyword {
                    out.write_str("  ")?;
                    self.write_field(out, head, slot, value)?;
                    out.write_str(";\n")?;
                }
            }
        }
        out.write_str("}\n")
    }
}
