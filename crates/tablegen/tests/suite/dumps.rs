use serde_json::json;

use crate::{dump, load};

const SOURCE: &str = r#"class C<int n = 1> { bits<2> r; field bits<2> w = { r{0}, 1 }; int m = !add(n, 1); }
multiclass M { def a : C { code c = [{"\}]; dag d = (? 1:$x); } }
defm X : M;"#;

#[test]
fn text_has_llvms_layout() {
    let expected = r#"------------- Classes -----------------
class C<int C:n = 1> {
  field bits<2> w = { r{0}, 1 };
  bits<2> r = { ?, ? };
  int m = !add(C:n, 1);
}
------------- Defs -----------------
def Xa {	// C
  field bits<2> w = { r{0}, 1 };
  bits<2> r = { ?, ? };
  int m = 2;
  code c = [{"\}];
  dag d = (? 1:$x);
}
"#;
    assert_eq!(dump(&load(SOURCE)), expected);
}

#[test]
fn detailed_text_gives_the_defms() {
    let mut text = Vec::new();
    exegete_tablegen::write_detailed_records(&load(SOURCE), &mut text).unwrap();
    let expected = "Xa  |test.td:2|\n  Defm sequence: |test.td:3| |test.td:2|\n  Superclasses: C\n  Fields:\n    bits<2> r = { ?, ? }  |test.td:1|\n";
    assert!(String::from_utf8(text).unwrap().contains(expected));
}

#[test]
fn json_has_llvms_schema() {
    let mut text = Vec::new();
    exegete_tablegen::write_json(&load(SOURCE), &mut text).unwrap();
    let expected = json!({
        "!tablegen_json_version": 1,
        "!instanceof": { "C": ["Xa"] },
        "Xa": {
            "!anonymous": false, "!fields": ["w"], "!locs": ["test.td:2", "test.td:3"], "!name": "Xa", "!superclasses": ["C"],
            "c": "\"\\",
            "d": { "args": [[1, "x"]], "kind": "dag", "operator": null, "printable": "(? 1:$x)" },
            "m": 2,
            "r": [null, null],
            "w": [1, { "index": 0, "kind": "varbit", "printable": "r{0}", "var": "r" }],
        },
    });
    assert_eq!(
        serde_json::from_slice::<serde_json::Value>(&text).unwrap(),
        expected
    );
}
