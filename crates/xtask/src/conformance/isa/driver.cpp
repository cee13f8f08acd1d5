// Hands bytes to LLVM's disassembler, or MCInsts to its emitter and printers, or lists its tables.
// Usage: driver decode|encode|tables TRIPLE FEATURES. oracle.rs describes the input and output.
#include "llvm/ADT/StringExtras.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCCodeEmitter.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCDisassembler/MCDisassembler.h"
#include "llvm/MC/MCExpr.h"
#include "llvm/MC/MCFixup.h"
#include "llvm/MC/MCInst.h"
#include "llvm/MC/MCInstPrinter.h"
#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/MCTargetOptions.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/TargetSelect.h"
#include <csetjmp>
#include <csignal>
#include <cstring>

using namespace llvm;

static sigjmp_buf crashed;
static StringRef input;

template <typename T> static T take() {
  T value;
  std::memcpy(&value, input.data(), sizeof value);
  input = input.drop_front(sizeof value);
  return value;
}

template <typename T> static void put(T value) {
  outs().write(reinterpret_cast<const char *>(&value), sizeof value);
}

static void putString(StringRef text) {
  put<uint16_t>(text.size());
  outs() << text;
}

// LLVM's printers and emitters crash on some operands. That leaves the text as far as it got.
template <typename Work> static void survive(Work work) {
  if (!sigsetjmp(crashed, 0))
    work();
}

static void listTables(const MCInstrInfo &opcodes, const MCRegisterInfo &registers,
                       MCSubtargetInfo &subtarget) {
  raw_ostream &out = outs();
  for (unsigned number = 0; number < opcodes.getNumOpcodes(); ++number) {
    const MCInstrDesc &d = opcodes.get(number);
    out << "opcode " << number << ' ' << opcodes.getName(number) << " flags ";
    for (bool flag : {d.mayLoad(), d.mayStore(), d.hasUnmodeledSideEffects(), d.isPseudo(),
                      d.isBranch(), d.isCall(), d.isReturn(), d.isIndirectBranch(),
                      d.isTerminator(), d.isBarrier(), d.isMoveReg(), d.isMoveImmediate(),
                      d.isCompare(), d.isTrap(), d.isCommutable(), d.mayRaiseFPException(),
                      d.isVariadic()})
      out << int(flag);
    out << " operands " << d.getNumOperands() << " outs " << d.getNumDefs() << " ties";
    for (unsigned index = 0; index < d.getNumOperands(); ++index) {
      if (int tie = d.getOperandConstraint(index, MCOI::TIED_TO); tie >= 0)
        out << ' ' << index << '=' << tie;
      if (d.getOperandConstraint(index, MCOI::EARLY_CLOBBER) >= 0)
        out << ' ' << index << '!';
    }
    out << " uses";
    for (MCPhysReg reg : d.implicit_uses())
      out << ' ' << reg;
    out << " defs";
    for (MCPhysReg reg : d.implicit_defs())
      out << ' ' << reg;
    out << '\n';
  }
  for (unsigned reg = 1; reg < registers.getNumRegs(); ++reg) {
    out << "register " << reg << ' ' << registers.getName(reg) << ' '
        << registers.getEncodingValue(reg) << " overlaps";
    for (unsigned other = 1; other < registers.getNumRegs(); ++other)
      if (registers.regsOverlap(reg, other))
        out << ' ' << other;
    out << '\n';
  }
  for (const MCRegisterClass &regClass : registers.regclasses()) {
    out << "class " << registers.getRegClassName(&regClass);
    for (MCPhysReg reg : regClass)
      out << ' ' << reg;
    out << '\n';
  }
  for (const SubtargetSubTypeKV &cpu : subtarget.getAllProcessorDescriptions()) {
    subtarget.setDefaultFeatures(cpu.Key, cpu.Key, "");
    out << "cpu " << cpu.Key;
    for (const SubtargetFeatureKV &feature : subtarget.getEnabledProcessorFeatures())
      out << ' ' << feature.Key;
    out << '\n';
  }
}

int main(int argc, char **argv) {
  if (argc != 4)
    return 2;
  InitializeAllTargetInfos();
  InitializeAllTargetMCs();
  InitializeAllDisassemblers();
  const StringRef mode = argv[1];
  const Triple triple{std::string(argv[2])};
  std::string error;
  const Target *target = TargetRegistry::lookupTarget(triple, error);
  if (!target)
    return 2;
  const MCRegisterInfo &registers = *target->createMCRegInfo(triple);
  const MCAsmInfo &asmInfo = *target->createMCAsmInfo(registers, triple, MCTargetOptions());
  const MCInstrInfo &opcodes = *target->createMCInstrInfo();
  MCSubtargetInfo &subtarget = *target->createMCSubtargetInfo(triple, "", argv[3]);
  if (mode == "tables") {
    listTables(opcodes, registers, subtarget);
    return 0;
  }
  MCContext context(triple, &asmInfo, &registers, &subtarget);
  const MCDisassembler &disassembler = *target->createMCDisassembler(subtarget, context);
  const MCCodeEmitter &emitter = *target->createMCCodeEmitter(opcodes, context);
  MCInstPrinter *printers[3];
  for (unsigned style = 0; style < 3; ++style)
    printers[style] = target->createMCInstPrinter(triple, style == 2 && triple.isX86(), asmInfo,
                                                  opcodes, registers);
  printers[1]->setPrintImmHex(true);
  printers[1]->setPrintBranchImmAsAddress(true);
  struct sigaction action = {};
  action.sa_handler = [](int) { siglongjmp(crashed, 1); };
  action.sa_flags = SA_NODEFER;
  for (int number : {SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGABRT})
    sigaction(number, &action, nullptr);

  const auto buffer = MemoryBuffer::getSTDIN();
  input = (*buffer)->getBuffer();
  while (!input.empty()) {
    MCInst inst;
    SmallString<32> bytes;
    SmallString<128> texts[3];
    const auto print = [&](uint64_t size) {
      for (unsigned style = 0; style < 3; ++style) {
        raw_svector_ostream out(texts[style]);
        const uint64_t address = 0x400000 + (triple.isX86() ? size : 0);
        survive([&] { printers[style]->printInst(&inst, address, "", subtarget, out); });
      }
    };
    uint8_t status = MCDisassembler::Success, detachedPrefixes = 0;
    if (mode == "decode") {
      const StringRef window = input.substr(1, uint8_t(input[0]));
      input = input.drop_front(1 + window.size());
      // x86 gives some prefixes as instructions of their own. They are joined to the next.
      do {
        uint64_t size = 0;
        inst = MCInst();
        detachedPrefixes = bytes.size();
        const auto rest = arrayRefFromStringRef(window.drop_front(bytes.size()));
        status = disassembler.getInstruction(inst, size, rest, 0, nulls());
        bytes = window.take_front(bytes.size() + size);
        if (status != MCDisassembler::Fail)
          print(bytes.size());
      } while (status != MCDisassembler::Fail && bytes.size() < window.size() &&
               opcodes.getName(inst.getOpcode()).ends_with("_PREFIX"));
    } else {
      inst.setOpcode(take<uint16_t>());
      for (unsigned count = take<uint8_t>(); count > 0; --count) {
        const bool isRegister = take<uint8_t>();
        const int64_t value = take<int64_t>();
        inst.addOperand(isRegister ? MCOperand::createReg(value) : MCOperand::createImm(value));
      }
      SmallVector<MCFixup> fixups;
      survive([&] { emitter.encodeInstruction(inst, bytes, fixups, subtarget); });
      // x86 leaves a branch's displacement, which ends the instruction, to a fixup.
      for (const MCFixup &fixup : fixups)
        if (int64_t value; fixup.getValue()->evaluateAsAbsolute(value))
          std::memcpy(&bytes[fixup.getOffset()], &value, bytes.size() - fixup.getOffset());
      print(0);
    }
    put(status);
    put(detachedPrefixes);
    put<uint16_t>(inst.getOpcode());
    put<uint8_t>(inst.size());
    for (const MCOperand &operand : inst) {
      put<uint8_t>(operand.isReg());
      put<int64_t>(operand.isReg() ? operand.getReg().id() : operand.isImm() ? operand.getImm() : 0);
    }
    putString(bytes);
    for (StringRef text : texts)
      putString(text);
  }
}
