//! RISC-V, on encodings that are worked out from its manual or printed by llvm-mc.

use exegete_isa::{Arch, DecodeError, Decoder, EncodeError, Flow, Inst, Isa, Style, Text};

fn isa() -> &'static Isa {
    Isa::builtin(Arch::RiscV64)
}

fn decoder(arch: Arch, names: &[&str]) -> Decoder<'static> {
    let isa = Isa::builtin(arch);
    let mut features = Default::default();
    for name in names {
        exegete_isa::FeatureSet::enable(&mut features, isa.feature_named(name).unwrap());
    }
    isa.decoder_for(features)
}

fn text(decoder: &Decoder<'_>, word: u64) -> Option<String> {
    let mut text = Text::default();
    decoder.print(
        &decoder.decode(&word.to_le_bytes()).ok()?,
        0,
        Style::default(),
        &mut text,
    );
    Some(text.to_string())
}

#[test]
fn words_print_with_their_preferred_aliases_and_encode_back() {
    for (word, expected) in [
        (0x0000_0013_u64, "nop"),
        (0xfff0_0513, "li a0, -1"),
        (0x1141, "addi sp, sp, -16"),
        (0xe406, "sd ra, 8(sp)"),
        (0x852e, "mv a0, a1"),
        (0x8082, "ret"),
        (0x2501, "sext.w a0, a0"),
        (0x0020_2573, "frrm a0"),
        (0x3000_2573, "csrr a0, mstatus"),
        (0x0330_000f, "fence rw, rw"),
        (0x0d05_f557, "vsetvli a0, a1, e32, m1, ta, ma"),
        (0x0021_80d7, "vadd.vv v1, v2, v3, v0.t"),
    ] {
        let (inst, mut bytes) = (isa().decode(&word.to_le_bytes()).unwrap(), Vec::new());
        assert_eq!(isa().text(&inst, Style::default()), expected);
        isa().encode(&inst, &mut bytes).unwrap();
        assert_eq!(bytes, word.to_le_bytes()[..inst.size()], "{expected}");
    }
}

#[test]
fn the_width_and_the_extensions_decide_what_a_word_is() {
    let (rv32, rv64) = (Isa::builtin(Arch::RiscV32), isa());
    assert_eq!(text(&rv32.decoder(), 0x2501).unwrap(), "jal 1536");
    assert_eq!(
        text(&rv64.decoder(), 0x0205_1513).unwrap(),
        "slli a0, a0, 32"
    );
    assert_eq!(text(&rv32.decoder(), 0x0205_1513), None);
    assert_eq!(text(&rv64.decoder(), 0xb862).unwrap(), "fsd fs8, 48(sp)");
    assert_eq!(
        text(&decoder(Arch::RiscV32, &["zcmp"]), 0xb862).unwrap(),
        "cm.push {ra, s0-s1}, -16"
    );
    assert_eq!(
        text(&decoder(Arch::RiscV32, &[]), 0x0010_0813).unwrap(),
        "li a6, 1"
    );
    assert_eq!(text(&decoder(Arch::RiscV32, &["e"]), 0x0010_0813), None);
    let addiw = rv64.decode(&[0x01, 0x25]).unwrap();
    assert_eq!(
        rv32.encode(&addiw, &mut Vec::new()),
        Err(EncodeError::NoEncoding)
    );
}

#[test]
fn the_registers_of_a_jump_decide_its_flow() {
    for (word, flow, target) in [
        (0x0080_006f_u32, Flow::Jump, Some(0x108)),
        (0x0080_00ef, Flow::Call, Some(0x108)),
        (0xfeb5_0ee3, Flow::ConditionalJump, Some(0xfc)),
        (0xc111, Flow::ConditionalJump, Some(0x104)),
        (0x0000_8067, Flow::Return, None),
        (0x8082, Flow::Return, None),
        (0x8782, Flow::IndirectJump, None),
        (0x9782, Flow::IndirectCall, None),
        (0x9002, Flow::Trap, None),
    ] {
        let inst = isa().decode(&word.to_le_bytes()).unwrap();
        let effects = isa().effects(&inst);
        assert_eq!(
            (effects.flow(), effects.target(0x100)),
            (flow, target),
            "{word:#x}"
        );
    }
}

#[test]
fn a_load_names_its_base_and_its_size() {
    let inst = isa().decode(&0x0045_d503_u32.to_le_bytes()).unwrap();
    let access = isa().effects(&inst).memory().next().unwrap();
    let base = inst.reg(access.operand.flat_index()).unwrap();
    assert_eq!(
        (isa().register(base).asm_name(), access.bytes),
        ("a1", Some(2))
    );
}

#[test]
fn what_does_not_decode_is_stepped_over_by_its_announced_length() {
    let bytes = [0x1f, 0, 0, 0, 0, 0, 0x82, 0x80, 0x13, 0];
    let found: Vec<_> = isa()
        .decoder()
        .iter(&bytes, 0)
        .map(|item| (item.address, item.inst.err()))
        .collect();
    assert_eq!(
        found,
        [
            (0, Some(DecodeError::Invalid)),
            (6, None),
            (8, Some(DecodeError::Truncated))
        ]
    );
}

#[test]
fn any_operands_print_and_encode_without_a_panic() {
    for isa in [Arch::AArch64, Arch::RiscV32, Arch::RiscV64].map(Isa::builtin) {
        for (opcode, value) in isa
            .opcodes()
            .flat_map(|opcode| [i64::MIN, -1, 0, i64::MAX].map(|value| (opcode, value)))
        {
            let inst =
                Inst::new(opcode).with_all((0..opcode.flat_operand_count()).map(|_| value.into()));
            assert!(!isa.text(&inst, Style::default()).is_empty(), "{opcode}");
            let has_register = opcode.operands().any(|operand| operand.class().is_some());
            assert!(
                isa.encode(&inst, &mut Vec::new()).is_err() || !has_register,
                "{opcode}"
            );
        }
    }
}
