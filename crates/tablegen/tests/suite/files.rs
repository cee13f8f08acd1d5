use std::fs;

use exegete_tablegen::{Options, load, load_text};

use crate::{SAMPLE, dump, names, try_load};

/// The text with a byte-order mark and CRLF, and with CR alone.
fn as_saved(text: &str) -> [String; 2] {
    [
        format!("\u{FEFF}{}", text.replace('\n', "\r\n")),
        text.replace('\n', "\r"),
    ]
}

#[test]
fn byte_order_mark_and_line_ends_change_no_record() {
    let source = format!("{SAMPLE}def Lines {{ code text = [{{a\nb}}]; }}");
    for saved in as_saved(&source) {
        assert_eq!(dump(&crate::load(&saved)), dump(&crate::load(&source)));
    }
}

#[test]
fn line_ends_change_no_error() {
    // Three bytes a line put a CRLF across every power of two.
    let start = format!("def a;\n{}", " \n".repeat(2000));
    for (mistake, place) in [
        ("  def a;\ndef z;\n", "test.td:2002:7"),
        ("def b { string s = \"x\n\"; }", "test.td:2002:20"),
        ("def b {\n\n", "test.td:2004:1"),
    ] {
        let source = format!("{start}{mistake}");
        let clean = try_load(&source).unwrap_err();
        assert_eq!(clean.location().unwrap().to_string(), place);
        for saved in as_saved(&source) {
            let error = try_load(&saved).unwrap_err();
            assert_eq!(error.location().unwrap().to_string(), place);
            assert_eq!(error.to_string().replace('\u{FEFF}', ""), clean.to_string());
        }
    }
}

#[test]
fn conditionals_nest_and_hide_what_is_not_tablegen() {
    let source = "#ifdef A\n#ifndef B\ndef a;\n#else\n\"junk\n#endif\n#else // no A\n#define B\n#endif\n#ifdef B\ndef b;\n#endif";
    for (defines, expected) in [(vec!["A".to_owned()], ["a"]), (vec![], ["b"])] {
        assert_eq!(
            names(
                &load_text(
                    "test.td",
                    source,
                    &Options {
                        defines,
                        ..Options::default()
                    }
                )
                .unwrap()
            ),
            expected
        );
    }
}

#[test]
fn includes_come_from_the_first_directory_or_the_overlay() {
    let folder = tempfile::tempdir().unwrap();
    let [first, second, main] = ["first", "second", "main.td"].map(|name| folder.path().join(name));
    for (dir, name) in [(&first, "near"), (&second, "far")] {
        fs::create_dir(dir).unwrap();
        fs::write(
            dir.join("part.td"),
            format!("#ifndef PART\n#define PART\ninclude \"part.td\"\ndef {name};\n#endif\n"),
        )
        .unwrap();
    }
    fs::write(&main, "include \"part.td\"").unwrap();
    let mut options = Options {
        include_dirs: vec![first.clone(), second],
        ..Options::default()
    };
    let records = load(&main, &options).unwrap();
    assert_eq!(names(&records), ["near"]);
    assert_eq!(
        records
            .files()
            .iter()
            .map(|file| file.path())
            .collect::<Vec<_>>(),
        [&main, &first.join("part.td")]
    );

    options
        .overlay
        .insert(first.join("part.td"), "def patched;".into());
    assert_eq!(names(&load(&main, &options).unwrap()), ["patched"]);
}

#[test]
fn other_encodings_are_refused_unless_only_comments_show_them() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let read = |bytes: &[u8]| {
        fs::write(&file, bytes)
            .map(|()| load(&file, &Options::default()))
            .unwrap()
    };
    assert_eq!(names(&read(b"// caf\xE9\ndef a;").unwrap()), ["a"]);
    assert!(
        read(b"def a { string s = \"caf\xE9\"; }")
            .unwrap_err()
            .message()
            .contains("not UTF-8")
    );
    assert!(
        read(b"\xFF\xFEd\0")
            .unwrap_err()
            .message()
            .contains("UTF-16")
    );
}

#[test]
fn missing_file_is_named() {
    assert!(
        load("absent.td", &Options::default())
            .unwrap_err()
            .message()
            .starts_with("cannot read absent.td: ")
    );
}
