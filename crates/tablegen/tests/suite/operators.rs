use crate::{field, load};

const PRELUDE: &str = r#"class Base { int n = 1; } class Sub : Base; def a : Base; def b : Sub; def b10 : Sub; def b9 : Sub; def op;"#;

/// Each case is a type, an expression in which `X` stands for an operand, that operand's type and
/// value, and the result.
#[rustfmt::skip]
const CASES: &[[&str; 5]] = &[
    ["int", "!add(X, 2, -4)", "int", "1", "-1"],
    ["int", "!add(X, 1)", "int", "0x7fffffffffffffff", "-9223372036854775808"],
    ["int", "!sub(!mul(X, X, 2), !div(-7, X))", "int", "3", "20"],
    ["int", "!xor(!and(X, 6), !or(X, 8))", "bits<4>", "0b0011", "9"],
    ["list<int>", "[!shl(X, 1), !sra(X, 62), !srl(X, 62), !logtwo(!mul(X, X)), !not(X)]", "int", "-8", "[-16, -1, 3, 6, 0]"],
    ["list<bit>", "[!eq(X, 2), !ne(X, 2), !lt(X, 2), !le(X, 2), !gt(X, 1), !ge(X, 3)]", "int", "2", "[1, 0, 0, 1, 1, 0]"],
    ["list<bit>", r#"[!lt(X, "b"), !eq(X, [{a}])]"#, "string", r#""a""#, "[1, 1]"],
    ["string", r#"!if(X, "yes", "no") # !cond(!not(X) : "!", true : "?")"#, "bit", "0", r#""no!""#],
    ["bits<6>", "{X{0...1}, 0b1, X{3-2}, ?}", "bits<4>", "0b1001", "{ 1, 0, 1, 1, 0, ? }"],
    ["int", "X", "bits<40>", "0x8000000001", "549755813889"],
    ["bits<3>", "X", "int", "-2", "{ 1, 1, 0 }"],
    ["string", r#"X # 7 # a # "x" "y""#, "bits<2>", "3", r#""37axy""#],
    ["string", r#"!strconcat(!toupper(X), !tolower(X), !subst("b", "--", X))"#, "string", r#""Ab""#, r#""ABabA--""#],
    ["string", "!substr(X, 1, 2) # !substr(X, 3)", "string", r#""abcde""#, r#""bcde""#],
    ["list<int>", r#"[!find(X, "b"), !find(X, "b", 2), !find(X, "z"), !size(X), !empty(X)]"#, "string", r#""abab""#, "[1, 3, -1, 4, 0]"],
    ["list<bit>", r#"[!match(X, "^a[[:digit:]]+$"), !match(X, "\\d"), !match(X, "a{2}"), !match(X, "[]1]")]"#, "string", r#""a12""#, "[1, 0, 0, 1]"],
    ["string", r#"!interleave(X, ", ") # !repr(X)"#, "list<int>", "[1, 2]", r#""1, 2[1, 2]""#],
    ["list<int>", "!listconcat(X, !tail(X), [!head(X)]) # !listsplat(X[1], 2)", "list<int>", "[1, 2]", "[1, 2, 2, 1, 2, 2]"],
    ["list<int>", "X[3...1, 0, [2]]", "list<int>", "[5, 6, 7, 8]", "[8, 7, 6, 5, 7]"],
    ["list<int>", "!listremove(!listflatten(X), [2])", "list<list<int>>", "[[1, 2], [], [2, 3]]", "[1, 3]"],
    ["list<list<int>>", "[!range(X), !range(X, 5), !range(X, -3, -2), !range([X, X])]", "int", "3", "[[0, 1, 2], [3, 4], [3, 1, -1], [0, 1]]"],
    ["list<list<int>>", "!foreach(i, X, !filter(j, X, !lt(j, i)))", "list<int>", "[1, 3, 2]", "[[], [1, 2], [1]]"],
    ["int", "!foldl(0, X, total, digit, !add(!mul(total, 10), digit))", "list<int>", "[4, 0, 2]", "402"],
    ["dag", "!foreach(part, X, !subst(a, b, part))", "dag", "(a a:$x, (op a))", "(b b:$x, (op b))"],
    ["dag", r#"!con(X, !dag(op, [1, 2], ["p", ?]))"#, "dag", "(op:$n $x)", "(op:$n ?:$x, 1:$p, 2)"],
    ["dag", r#"!setdagopname(!setdagname(!setdagarg(!setdagop(X, a), "x", 5), 0, "y"), "n")"#, "dag", "(op 1:$x)", "(a:$n 5:$y)"],
    ["string", r#"!getdagop<Base>(X) # !getdagopname(X) # !getdagname(X, 0) # !getdagarg<int>(X, "x")"#, "dag", "(a:$n 4:$x)", r#""anx4""#],
    ["string", "!getdagarg<string>(X, 0)", "dag", "(op 4)", "?"],
    ["list<int>", "[!isa<Sub>(X), !isa<Base>(X), X.n, !initialized(X)]", "Base", "a", "[0, 1, 1, 1]"],
    ["list<int>", r#"[!exists<Sub>(X), !exists<Base>(X), !exists<Base>(X # "?"), !cast<Base>(X).n]"#, "string", r#""a""#, "[0, 1, 0, 1]"],
    ["list<Base>", "!instances<Base>(X)", "string", r#""^b""#, "[b, b9, b10]"],
    ["list<Base>", "!instances<Base>(X)", "string", r#""^bb?9|a""#, "[a, b9]"],
];

#[test]
fn operators_give_one_result_at_every_stage() {
    for [ty, expression, operand_type, operand, expected] in CASES {
        let result = format!("{ty} result = {expression};");
        let records = load(&format!(
            "{PRELUDE}
            def Holder {{ {operand_type} value = {operand}; }}
            def Constant {{ defvar X = Holder.value; {result} }}
            class Template<{operand_type} X> {{ {result} }}
            def Argument : Template<{operand}>;
            def Field {{ {operand_type} X = {operand}; {result} }}
            foreach X = [Holder.value] in def Loop {{ {result} }}"
        ));
        for stage in ["Constant", "Argument", "Field", "Loop"] {
            assert_eq!(
                field(&records, &format!("{stage}.result")),
                *expected,
                "{stage}: {expression}"
            );
        }
    }
}

#[test]
fn untaken_branch_may_index_out_of_range() {
    let records =
        load("class C<list<int> l> { int first = !if(!empty(l), -1, l[0]); } def none : C<[]>;");
    assert_eq!(field(&records, "none.first"), "-1");
}

/// llvm-tblgen crashes.
#[test]
fn cond_may_mix_open_bits_with_an_int() {
    let records = load(
        "class Shape<bit narrow> { bits<4> r; bits<2> sel = !cond(narrow : {1, r{3}}, true : 2); }
        def a : Shape<1>; def b : Shape<0>;",
    );
    assert_eq!(field(&records, "a.sel"), "{ 1, r{3} }");
    assert_eq!(field(&records, "b.sel"), "{ 1, 0 }");
}

/// llvm-tblgen crashes.
#[test]
fn recursion_ends_when_a_field_or_a_cond_says_so() {
    let records = load(
        "class Down<int k> {
          int next = !sub(k, 1);
          int total = !if(!lt(next, 0), 0, !add(k, Down<!sub(k, 1)>.total));
        }
        def three : Down<3>;
        class Sum<int k> { int total = !cond(!eq(k, 0) : 0, true : !add(k, Sum<!sub(k, 1)>.total)); }
        def thousand : Sum<1000>;",
    );
    assert_eq!(field(&records, "three.total"), "6");
    assert_eq!(field(&records, "thousand.total"), "500500");
}
