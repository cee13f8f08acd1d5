// Runs whichever disassembler it is linked with.
//   driver hash|show|time TRIPLE CPU FEATURES FILE STRIDE
// FEATURES may also be "all", or "half" for a fixed arbitrary half of them.
#include "llvm/ADT/StringExtras.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCDisassembler/MCDisassembler.h"
#include "llvm/MC/MCInst.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/MCTargetOptions.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/xxhash.h"
#include <csetjmp>
#include <csignal>
#include <ctime>

using namespace llvm;

void initializeTarget();

// The longest instruction or packet. Input ends with this much padding: some disassemblers check no bounds.
constexpr size_t Window = 32;

static sigjmp_buf Crashed;

static void describe(const MCInst &Inst, const MCAsmInfo &Asm, SmallVectorImpl<uint64_t> &Facts) {
  Facts.append({Inst.getOpcode(), Inst.getFlags(), Inst.getNumOperands()});
  for (const MCOperand &Operand : Inst) {
    if (Operand.isReg()) {
      Facts.append({1, Operand.getReg().id()});
    } else if (Operand.isImm()) {
      Facts.append({2, uint64_t(Operand.getImm())});
    } else if (Operand.isInst()) {
      describe(*Operand.getInst(), Asm, Facts);
    } else if (Operand.isExpr()) {
      std::string Text;
      raw_string_ostream Stream(Text);
      Asm.printExpr(Stream, *Operand.getExpr());
      Facts.append({3, xxh3_64bits(Text)});
    } else {
      Facts.append({4, Operand.isDFPImm() ? Operand.getDFPImm() : Operand.isSFPImm() ? Operand.getSFPImm() : 0});
    }
  }
}

// The status, the size and the instruction. Some of LLVM's hooks crash on invalid bytes: that is status 2.
static void decode(const MCDisassembler &Disassembler, ArrayRef<uint8_t> Bytes, uint64_t Address,
                   SmallVectorImpl<uint64_t> &Facts) {
  if (sigsetjmp(Crashed, 0)) {
    Facts.assign({2});
    return;
  }
  MCInst Inst;
  uint64_t Size = 0;
  const auto Status = Disassembler.getInstruction(Inst, Size, Bytes, Address, nulls());
  Facts.assign({uint64_t(Status), Size});
  if (Status != MCDisassembler::Fail)
    describe(Inst, *Disassembler.getContext().getAsmInfo(), Facts);
}

// The fewest nanoseconds an instruction that a pass over the code takes.
static double nanoseconds(const MCDisassembler &Disassembler, ArrayRef<uint8_t> Code) {
  double Best = 1e9;
  for (int Pass = 0; Pass < 40; ++Pass) {
    size_t Count = 0;
    const std::clock_t Start = std::clock();
    for (uint64_t At = 0, Size = 0; At + Window < Code.size(); At += std::max<uint64_t>(Size, 2), ++Count) {
      MCInst Inst;
      (void)Disassembler.getInstruction(Inst, Size, Code.slice(At), At, nulls());
    }
    Best = std::min(Best, 1e9 * double(std::clock() - Start) / CLOCKS_PER_SEC / double(Count));
  }
  return Best;
}

int main(int Count, char **Arguments) {
  if (Count != 7)
    return 2;
  const StringRef Mode = Arguments[1], Features = Arguments[4];
  const Triple Machine(Arguments[2]);
  initializeTarget();
  std::string Error;
  const Target *Found = TargetRegistry::lookupTarget(Machine, Error);
  const auto File = MemoryBuffer::getFile(Arguments[5]);
  if (!Found || !File)
    return 2;
  const bool Chosen = Features == "all" || Features == "half";
  MCSubtargetInfo *Subtarget = Found->createMCSubtargetInfo(Machine, Arguments[3], Chosen ? "" : Features);
  FeatureBitset Bits = Subtarget->getFeatureBits();
  for (const SubtargetFeatureKV &Feature : Subtarget->getAllProcessorFeatures())
    if (Chosen && (Features == "all" || xxh3_64bits(Feature.Key) % 2))
      Bits.set(Feature.Value);
  Subtarget->setFeatureBits(Bits);
  const MCRegisterInfo *Registers = Found->createMCRegInfo(Machine);
  const MCAsmInfo *Asm = Found->createMCAsmInfo(*Registers, Machine, MCTargetOptions());
  MCContext Context(Machine, Asm, Registers, Subtarget);
  const MCDisassembler *Disassembler = Found->createMCDisassembler(*Subtarget, Context);

  const ArrayRef<uint8_t> Code = arrayRefFromStringRef((*File)->getBuffer());
  if (Mode == "time") {
    outs() << nanoseconds(*Disassembler, Code);
    return 0;
  }
  const size_t Stride = std::stoul(Arguments[6]);
  struct sigaction Action = {};
  Action.sa_handler = [](int) { siglongjmp(Crashed, 1); };
  Action.sa_flags = SA_NODEFER;
  for (const int Signal : {SIGSEGV, SIGILL, SIGBUS, SIGTRAP})
    sigaction(Signal, &Action, nullptr);
  SmallVector<uint64_t, 64> Facts;
  for (uint64_t At = 0; At + Window <= Code.size(); At += Stride) {
    decode(*Disassembler, Code.slice(At, Window), At, Facts);
    if (Mode == "show") {
      interleaveComma(Facts, outs());
      continue;
    }
    // The low byte is the status, so that the caller can count what decoded.
    const uint64_t Hash = xxh3_64bits(StringRef(reinterpret_cast<const char *>(Facts.data()), 8 * Facts.size()));
    const uint64_t Summary = Hash << 8 | Facts[0];
    outs().write(reinterpret_cast<const char *>(&Summary), sizeof Summary);
  }
}
