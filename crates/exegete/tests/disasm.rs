//! `exegete disasm`, on files built here.

use std::fs;
use std::process::Command;

use object::write::{Object, StandardSection, Symbol, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, SectionKind, SymbolFlags, SymbolKind, SymbolScope,
};

/// The exit status, and standard output or else standard error, with one space for each run.
fn disasm(arguments: &[&str], file: Option<&[u8]>) -> (i32, String) {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_exegete"));
    command.arg("disasm").current_dir(folder.path());
    if let Some(bytes) = file {
        fs::write(folder.path().join("code"), bytes).unwrap();
        command.arg("code");
    }
    let output = command.args(arguments).output().unwrap();
    let text = if output.status.success() {
        output.stdout
    } else {
        output.stderr
    };
    let text = String::from_utf8(text).unwrap();
    let lines = text
        .lines()
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n");
    (output.status.code().unwrap(), lines.collect())
}

/// An object file with this code, and symbols of these names, offsets and sizes.
fn object(
    architecture: Architecture,
    code: &[u8],
    symbols: &[(&str, u64, u64)],
) -> Object<'static> {
    let mut object = Object::new(BinaryFormat::Elf, architecture, Endianness::Little);
    let text = object.section_id(StandardSection::Text);
    object.append_section_data(text, code, 4);
    for &(name, value, size) in symbols {
        object.add_symbol(Symbol {
            name: name.into(),
            value,
            size,
            kind: if size == 0 {
                SymbolKind::Label
            } else {
                SymbolKind::Text
            },
            scope: SymbolScope::Compilation,
            weak: false,
            section: SymbolSection::Section(text),
            flags: SymbolFlags::None,
        });
    }
    object
}

fn x86_object() -> Vec<u8> {
    let code = [
        0xe8, 0x02, 0, 0, 0, 0xc3, 0xcc, 0x83, 0xc0, 0x10, 0x75, 0xf9, 0xc3,
    ];
    object(
        Architecture::X86_64,
        &code,
        &[("main", 0, 6), ("_ZN2ns3addEi", 7, 6)],
    )
    .write()
    .unwrap()
}

#[test]
fn an_elf_file_lists_with_demangled_labels_and_targets() {
    let expected = "Disassembly of section .text:

0000000000000000 <main>:
0: e8 02 00 00 00 callq 0x7 <ns::add(int)>
5: c3 retq
6: cc int3

0000000000000007 <ns::add(int)>:
7: 83 c0 10 addl $0x10, %eax
a: 75 f9 jne 0x5 <main+0x5>
c: c3 retq
";
    assert_eq!(disasm(&[], Some(&x86_object())), (0, expected.to_owned()));
}

#[test]
fn a_symbol_is_found_by_either_name_and_ends_at_its_size() {
    let rows = |name| disasm(&["--symbol", name, "--format", "csv"], Some(&x86_object())).1;
    let header = "address,length,opcode,asm,hex,target\n";
    let main = "0x0,5,CALL64pcrel32,callq 0x7,e802000000,ns::add(int)\n0x5,1,RET64,retq,c3,\n";
    assert_eq!(rows("main"), format!("{header}{main}"));
    assert!(rows("ns::add").starts_with(&format!(
        "{header}0x7,3,ADD32ri8,\"addl $0x10, %eax\",83c010,\n"
    )));
    assert_eq!(rows("_ZN2ns3addEi"), rows("ns::add(int)"));
    assert!(rows("mian").contains("no symbol named mian\nhelp: did you mean main?"));
}

#[test]
fn hex_is_read_as_pasted_and_invalid_bytes_have_no_opcode() {
    let expected = "address,length,opcode,asm,hex,target
0x0,1,,.byte 0x06,06,
0x1,4,ADD64ri8,\"add rsp, 16\",4883c410,
0x5,1,,.byte 0x0f,0f,
";
    for hex in [
        "06 48 83 C4 10 0F",
        "0x06,0x48,0x83,0xc4,0x10,0xf",
        r"\x06\x48\x83\xc4\x10\x0f",
    ] {
        let arguments = ["--hex", hex, "--syntax", "intel", "--format", "csv"];
        assert_eq!(disasm(&arguments, None), (0, expected.to_owned()));
    }
    assert_eq!(
        disasm(&["--hex", "4g"], None),
        (
            2,
            "error: cannot read --hex: `4g` is not hexadecimal\n".to_owned()
        )
    );
}

#[test]
fn features_come_from_the_cpu_and_from_mattr() {
    let decodes = |flags: &[&str]| {
        disasm(&[&["--hex", "c5f458c2"], flags].concat(), None)
            .1
            .contains("vaddps")
    };
    assert!(decodes(&[]));
    assert!(!decodes(&["--cpu", "nehalem"]));
    assert!(decodes(&["--cpu", "nehalem", "--mattr", "+avx2"]));
    assert!(!decodes(&["--mattr", "-sse2"]));
    assert_eq!(disasm(&["--hex", "90", "--mattr", "+avx3"], None).0, 2);
}

#[test]
fn a_long_raw_file_keeps_its_order_and_its_instructions_whole() {
    // Every byte of the immediate is an instruction too, so a wrong cut would show.
    let code = [0xb8, 0x90, 0x90, 0x90, 0x90].repeat(60_000);
    let (_, json) = disasm(
        &["--raw", "--address", "0x1000", "--format", "json"],
        Some(&code),
    );
    let rows: Vec<serde_json::Value> = serde_json::from_str(&json).unwrap();
    let addresses = rows.iter().map(|row| row["address"].as_u64().unwrap());
    assert!(addresses.eq((0..60_000).map(|index| 0x1000 + 5 * index)));
}

#[test]
fn mapping_symbols_mark_data_in_code() {
    let ret = [0xc0, 0x03, 0x5f, 0xd6];
    let file = object(
        Architecture::Aarch64,
        &ret.repeat(3),
        &[("f", 0, 12), ("$x", 0, 0), ("$d.1", 4, 0), ("$x.2", 8, 0)],
    );
    let (_, text) = disasm(&[], Some(&file.write().unwrap()));
    let expected = "<f>:\n0: c0 03 5f d6 ret\n4: c0 03 5f d6 .byte 0xc0, 0x03, 0x5f, 0xd6\n8: c0 03 5f d6 ret\n";
    assert!(text.ends_with(expected), "{text}");
}

#[test]
fn riscv_attributes_choose_between_extensions_that_share_an_encoding() {
    let listing = |isa: &str| {
        let mut file = object(Architecture::Riscv64, &[0x42, 0xb8], &[]);
        let section = file.add_section(Vec::new(), b".riscv.attributes".into(), SectionKind::Other);
        let size = |header: usize| ((header + isa.len() + 2) as u32).to_le_bytes();
        let attributes = [
            b"A",
            &size(15)[..],
            b"riscv\0\x01",
            &size(5),
            b"\x05",
            isa.as_bytes(),
            b"\0",
        ];
        file.append_section_data(section, &attributes.concat(), 1);
        disasm(&[], Some(&file.write().unwrap())).1
    };
    assert!(listing("rv64i2p1_zca1p0_zcmp1p0").contains("cm.push {ra}, -"));
    assert!(listing("rv64i2p1_f2p2_d2p2_c2p0_zcd1p0").contains("fsd fa6, 0x30(sp)"));
}

#[test]
fn a_cut_or_foreign_file_is_refused_with_the_cause() {
    let whole = x86_object();
    let foreign = object(Architecture::Mips, &[0; 4], &[]).write().unwrap();
    let cases: [(&[u8], &[&str], &str); 6] = [
        (b"", &[], "it is empty"),
        (b"MZ\x90\0", &[], "it is not an ELF file"),
        (&whole[..whole.len() - 9], &[], "it is cut short or damaged"),
        (&foreign, &[], "its architecture is Mips"),
        (
            &whole,
            &["--target", "aarch64"],
            "its architecture is x86_64, not aarch64",
        ),
        (
            &whole,
            &["--section", ".txt"],
            "it has no section named .txt",
        ),
    ];
    for (file, flags, cause) in cases {
        let (status, message) = disasm(flags, Some(file));
        assert_eq!(status, 1);
        assert!(
            message.starts_with(&format!("error: cannot disassemble code: {cause}")),
            "{message}"
        );
    }
}

#[test]
fn the_output_is_never_the_input() {
    let (status, message) = disasm(&["-o", "code"], Some(&x86_object()));
    assert!(
        status == 1 && message.contains("would replace the input code"),
        "{message}"
    );
}
