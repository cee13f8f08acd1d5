//! AArch64, on encodings that are worked out in Arm's manual or printed by llvm-mc.

use exegete_isa::{
    Arch, DecodeError, EncodeError, FeatureSet, Flow, Inst, Isa, Role, Style, Syntax, Text,
};

fn isa() -> &'static Isa {
    Isa::builtin(Arch::AArch64)
}

fn decode(word: u32) -> Inst {
    isa().decode(&word.to_le_bytes()).unwrap()
}

fn build(opcode: &str, registers: &[&str], numbers: &[i64]) -> Result<u32, EncodeError> {
    let mut inst = Inst::new(isa().opcode_named(opcode).unwrap());
    registers
        .iter()
        .for_each(|name| inst.push(isa().register_named(name).unwrap()));
    numbers.iter().for_each(|&number| inst.push(number));
    let mut bytes = Vec::new();
    isa().encode(&inst, &mut bytes)?;
    Ok(u32::from_le_bytes(bytes.try_into().unwrap()))
}

#[test]
fn words_print_with_their_preferred_aliases_and_encode_back() {
    for (word, text) in [
        (0xa9bf_7bfd, "stp x29, x30, [sp, #-16]!"),
        (0x9100_03fd, "mov x29, sp"),
        (0xaa01_03e0, "mov x0, x1"),
        (0x1280_0000, "mov w0, #-1"),
        (0xd37d_f020, "lsl x0, x1, #3"),
        (0x5304_2c20, "ubfx w0, w1, #4, #8"),
        (0x1a9f_17e0, "cset w0, eq"),
        (0x9240_1c20, "and x0, x1, #0xff"),
        (0xf862_7820, "ldr x0, [x1, x2, lsl #3]"),
        (0xd53b_d040, "mrs x0, TPIDR_EL0"),
        (0xd538_f200, "mrs x0, S3_0_C15_C2_0"),
        (0xd50b_7420, "dc zva, x0"),
        (0x8800_7c41, "stxr w0, w1, [x2]"),
        (0x1e6e_1000, "fmov d0, #1.00000000"),
        (0x4c40_a000, "ld1 { v0.16b, v1.16b }, [x0]"),
        (0x2518_e3e0, "ptrue p0.b"),
        (0xd503_477f, "smstart"),
        (0xd65f_03c0, "ret"),
    ] {
        let (inst, mut bytes) = (decode(word), Vec::new());
        assert_eq!(isa().text(&inst, Style::default()), text);
        isa().encode(&inst, &mut bytes).unwrap();
        assert_eq!(bytes, u32::to_le_bytes(word), "{text}");
    }
}

#[test]
fn branches_and_pages_give_addresses() {
    for (word, flow, target, reference) in [
        (0x17ff_ffff, Flow::Jump, Some(0x1230), None),
        (0x9400_0002, Flow::Call, Some(0x123c), None),
        (0x5400_0041, Flow::ConditionalJump, Some(0x123c), None),
        (0xd61f_0200, Flow::IndirectJump, None, None),
        (0xd63f_0200, Flow::IndirectCall, None, None),
        (0xd65f_03c0, Flow::Return, None, None),
        (0xd420_0000, Flow::Trap, None, None),
        (0xb000_0000, Flow::Next, None, Some(0x2000)),
        (0x5800_0040, Flow::Next, None, Some(0x123c)),
    ] {
        let inst = decode(word);
        let effects = isa().effects(&inst);
        let found = (
            effects.flow(),
            effects.target(0x1234),
            effects.reference(0x1234),
        );
        assert_eq!(found, (flow, target, reference), "{word:#x}");
    }
    let mut text = Text::default();
    isa().print(
        &decode(0xb000_0000),
        0x1234,
        Style::listing(Syntax::Att),
        &mut text,
    );
    assert_eq!(text.as_str(), "adrp x0, 0x2000");
}

#[test]
fn a_store_with_write_back_names_its_registers_and_its_address() {
    let inst = decode(0xa9bf_7bfd);
    let (effects, name) = (isa().effects(&inst), |reg| isa().register(reg).name());
    assert!(effects.reads().map(name).eq(["FP", "LR", "SP"]));
    assert!(effects.writes().map(name).eq(["SP"]));
    let access = effects.memory().next().unwrap();
    assert_eq!((access.operand.name(), access.bytes), ("Rn", Some(16)));
    assert_eq!(isa().opcode(inst.opcode()).operand(4).role(), Role::Offset);
}

#[test]
fn operands_that_do_not_fit_are_refused() {
    assert_eq!(build("ADDXri", &["X0", "SP"], &[4095, 12]), Ok(0x917f_ffe0));
    assert_eq!(
        build("ADDXri", &["X0", "SP"], &[4096, 0]),
        Err(EncodeError::Immediate(2))
    );
    assert_eq!(
        build("ADDXri", &["X0", "XZR"], &[1, 0]),
        Err(EncodeError::Register(1))
    );
    assert_eq!(
        build("ADDXri", &["W0", "X1"], &[1, 0]),
        Err(EncodeError::Register(0))
    );
    assert_eq!(build("B", &[], &[1 << 25]), Err(EncodeError::Immediate(0)));
    assert!(matches!(
        build("CPYP", &["X0", "X0", "X1", "X0", "X0", "X1"], &[]),
        Err(EncodeError::Conflict(_))
    ));
    assert_eq!(build("MOVIv8b_ns", &["D1"], &[0]), Ok(0x0f00_e401));
}

#[test]
fn features_decide_what_decodes() {
    let ptrue = 0x2518_e3e0_u32.to_le_bytes();
    let of = |cpu| isa().decoder_for(isa().cpu_named(cpu).unwrap().features());
    assert_eq!(of("neoverse-n1").decode(&ptrue), Err(DecodeError::Invalid));
    assert!(of("neoverse-v2").decode(&ptrue).is_ok());
    assert_eq!(
        isa().decoder_for(FeatureSet::default()).decode(&ptrue[..3]),
        Err(DecodeError::Truncated)
    );
}

#[test]
fn an_alias_of_a_cpu_finds_that_cpu() {
    assert_eq!(isa().cpu_named("Apple-M1").unwrap().name(), "apple-a14");
}
