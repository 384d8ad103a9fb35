//===- Runtime.h - Runs a bundle from C -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The library is libQDQ.so, and QDQ::C to CMake. It loads neither LLVM nor
// MLIR, unless a model runs on the emulator.
//
// A function that can fail returns null on success, and otherwise an error that
// the caller must destroy; an object that it was to create is then null.
// Objects may be destroyed in any order, and every destroy function accepts
// null.
//
// Threads may share a device and a model. A session serves one thread at a
// time, and a call that finds it busy fails.

#ifndef QDQ_C_RUNTIME_H
#define QDQ_C_RUNTIME_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-use-using)

typedef struct QDQError QDQError;
/// A GPU, the CPU or the emulator.
typedef struct QDQDeviceHandle QDQDeviceHandle;
/// A bundle's code and weights on a device.
typedef struct QDQModel QDQModel;
/// The scratch memory, the state and the stream for runs of a model.
typedef struct QDQSession QDQSession;
/// A tensor in a device's memory.
typedef struct QDQBuffer QDQBuffer;

typedef enum QDQDevice {
  /// The CPU for a bundle that was built for it; else the first AMD GPU that
  /// suits it; else the emulator.
  QDQDeviceAuto,
  QDQDeviceHip,
  QDQDeviceEmulator,
  QDQDeviceCpu,
} QDQDevice;

/// Later releases only add to the end.
typedef enum QDQElementType {
  QDQTypeBool,
  QDQTypeI2,
  QDQTypeU2,
  QDQTypeI4,
  QDQTypeU4,
  QDQTypeI8,
  QDQTypeU8,
  QDQTypeI16,
  QDQTypeU16,
  QDQTypeI32,
  QDQTypeU32,
  QDQTypeI64,
  QDQTypeU64,
  QDQTypeF4E2M1FN,
  QDQTypeF8E4M3FN,
  QDQTypeF8E4M3FNUZ,
  QDQTypeF8E5M2,
  QDQTypeF8E5M2FNUZ,
  QDQTypeF8E8M0FNU,
  QDQTypeF16,
  QDQTypeBF16,
  QDQTypeF32,
  QDQTypeF64,
} QDQElementType;

/// An input, an output or a buffer. Its data is row-major, and 4- and 2-bit
/// elements are packed over the flattened tensor, low bits first. Later
/// releases only add to the end.
typedef struct QDQTensorInfo {
  /// In UTF-8.
  const char *name;
  QDQElementType elementType;
  /// As in `u4` or `f32`.
  const char *elementTypeName;
  size_t rank;
  /// -1 for a dimension that is not fixed, or not known yet.
  const int64_t *shape;
  /// Zero if a dimension is -1.
  size_t byteSize;
  /// For each dimension of an input or an output, its name, or null if it is
  /// fixed. Null for a buffer.
  const char *const *dimensionNames;
  /// Whether a session keeps this input or output from one run to the next.
  int isState;
} QDQTensorInfo;

/// Host memory, whose size must be its tensor's `byteSize`.
typedef struct QDQInput {
  const void *data;
  size_t byteSize;
} QDQInput;

typedef struct QDQOutput {
  void *data;
  size_t byteSize;
} QDQOutput;

/// Where a session finds an input: in `buffer`, or else in host memory. All
/// zeros leave a state out, so that it continues from the last run.
typedef struct QDQInputBinding {
  const QDQBuffer *buffer;
  const void *data;
  size_t byteSize;
  /// Of the host memory. May be null if the input's shape is fixed.
  const int64_t *shape;
  size_t rank;
} QDQInputBinding;

/// Where a session puts an output: in `buffer`, which takes on its shape and
/// grows as needed, or else in `capacity` bytes of host memory. All zeros leave
/// it in the session, for `qdqSessionReadOutput`.
typedef struct QDQOutputBinding {
  QDQBuffer *buffer;
  void *data;
  size_t capacity;
} QDQOutputBinding;

typedef enum QDQProfileFormat {
  /// A row for each kernel, the costliest first, and a total.
  QDQProfileTable,
  /// An object for each launch, in the order of the run.
  QDQProfileJSON,
} QDQProfileFormat;

// NOLINTEND(modernize-use-using)

/// The text lives as long as the error.
const char *qdqErrorGetMessage(const QDQError *error);
void qdqErrorDestroy(QDQError *error);

//===----------------------------------------------------------------------===//
// Devices
//===----------------------------------------------------------------------===//

/// Opens a device that runs code for `target`, such as `gfx942` or `cpu`. With
/// a null `target`, `QDQDeviceAuto` is the first GPU that QDQ supports, or else
/// the CPU. `gpu` is HIP's number for a GPU, or -1 for the first that suits.
/// `threads` are those of the CPU or the emulator, which all its sessions
/// share; zero means one for each core that the process may use.
QDQError *qdqDeviceOpen(QDQDevice kind, const char *target, int gpu,
                        unsigned threads, QDQDeviceHandle **device);
/// Opens the emulator, on which a wave has run away once it has executed
/// `instructionLimit` instructions. Zero means the usual limit.
QDQError *qdqDeviceOpenEmulator(const char *target, unsigned threads,
                                uint64_t instructionLimit,
                                QDQDeviceHandle **device);
void qdqDeviceDestroy(QDQDeviceHandle *device);

/// Never `QDQDeviceAuto`.
QDQDevice qdqDeviceGetKind(const QDQDeviceHandle *device);
/// A target id such as `gfx942:sramecc+:xnack-`, or `cpu`.
const char *qdqDeviceGetTarget(const QDQDeviceHandle *device);
/// HIP's number for the GPU, or -1 for another kind of device.
int qdqDeviceGetGpu(const QDQDeviceHandle *device);
/// Why `QDQDeviceAuto` passed over a GPU that this machine has, or null.
const char *qdqDeviceGetNote(const QDQDeviceHandle *device);

//===----------------------------------------------------------------------===//
// Models
//===----------------------------------------------------------------------===//

/// Loads the bundle in `folder` onto a device of its own.
QDQError *qdqModelLoad(const char *folder, QDQDevice device, QDQModel **model);
/// The same, with the number of threads that the CPU or the emulator runs on.
/// Zero, which `qdqModelLoad` uses, means one for each core.
QDQError *qdqModelLoadWithThreads(const char *folder, QDQDevice device,
                                  unsigned threads, QDQModel **model);
QDQError *qdqModelLoadOnDevice(const char *folder,
                               const QDQDeviceHandle *device, QDQModel **model);
void qdqModelDestroy(QDQModel *model);

/// Never `QDQDeviceAuto`.
QDQDevice qdqModelGetDevice(const QDQModel *model);
/// It lives as long as the model.
const QDQDeviceHandle *qdqModelGetDeviceHandle(const QDQModel *model);

size_t qdqModelGetNumInputs(const QDQModel *model);
size_t qdqModelGetNumOutputs(const QDQModel *model);
/// Null if `index` is out of range. The result lives as long as the model.
const QDQTensorInfo *qdqModelGetInput(const QDQModel *model, size_t index);
const QDQTensorInfo *qdqModelGetOutput(const QDQModel *model, size_t index);
/// The index of the output that becomes `input` in a session's next run, or -1
/// if that input is no state.
int qdqModelGetStateOutput(const QDQModel *model, size_t input);
/// Starts the numbers of random operators anew. Each run of the model, in any
/// session, draws others. The seed is 0 at first.
void qdqModelSetSeed(const QDQModel *model, uint64_t seed);

/// `qdqSessionRun` on host memory of fixed shapes, in a session that the model
/// has for this. So it too is for one thread at a time.
QDQError *qdqModelRun(QDQModel *model, const QDQInput *inputs, size_t numInputs,
                      const QDQOutput *outputs, size_t numOutputs);

//===----------------------------------------------------------------------===//
// Sessions
//===----------------------------------------------------------------------===//

QDQError *qdqSessionCreate(const QDQModel *model, QDQSession **session);
void qdqSessionDestroy(QDQSession *session);

/// Runs the model to its end. It allocates only when a size grows, and the CPU
/// computes in the host memory that it is given. An output may share memory
/// only with an input that the bundle makes its alias.
///
/// If the arguments are refused, no output has been written to. After a later
/// failure, such as an index out of range, the outputs hold nothing useful.
/// Either way the session is still usable, and its state is as it was, or else
/// the next run asks for a reset.
QDQError *qdqSessionRun(QDQSession *session, const QDQInputBinding *inputs,
                        size_t numInputs, const QDQOutputBinding *outputs,
                        size_t numOutputs);
/// Works out the shapes that a run on `inputs` would give the outputs.
QDQError *qdqSessionInferOutputs(QDQSession *session,
                                 const QDQInputBinding *inputs,
                                 size_t numInputs);
/// An output as of the last of those two calls, until the next. Null if `index`
/// is out of range.
const QDQTensorInfo *qdqSessionGetOutput(const QDQSession *session,
                                         size_t index);
/// Copies out an output that the last run left in the session, or a state.
QDQError *qdqSessionReadOutput(QDQSession *session, size_t index, void *data,
                               size_t byteSize);
/// Forgets the state, which starts again as zeros of its smallest shape.
QDQError *qdqSessionReset(QDQSession *session);
/// What each launch of a run on `inputs` costs, as `qdq-run --profile` prints
/// it: counts on the emulator, and elsewhere the median time over about half a
/// second of runs. The session's state and outputs stay as they are. `*text` is
/// UTF-8, and lasts until the session's next profile.
QDQError *qdqSessionProfile(QDQSession *session, const QDQInputBinding *inputs,
                            size_t numInputs, QDQProfileFormat format,
                            const char **text);

//===----------------------------------------------------------------------===//
// Buffers
//===----------------------------------------------------------------------===//

// Any number of runs may read a buffer at once. One that writes it needs it
// alone.

/// A tensor whose bits are all zero. Any will do as an output.
QDQError *qdqBufferCreate(const QDQDeviceHandle *device, QDQElementType type,
                          const int64_t *shape, size_t rank,
                          QDQBuffer **buffer);
/// A tensor in `capacity` bytes of the device's memory that the caller owns. On
/// a GPU, `address` must be a multiple of 256, and only whole multiples of 256
/// count as capacity.
QDQError *qdqBufferWrap(const QDQDeviceHandle *device, QDQElementType type,
                        const int64_t *shape, size_t rank, void *address,
                        size_t capacity, QDQBuffer **buffer);
void qdqBufferDestroy(QDQBuffer *buffer);

/// These two hold until a run has the buffer as an output.
const QDQTensorInfo *qdqBufferGetInfo(const QDQBuffer *buffer);
void *qdqBufferGetAddress(const QDQBuffer *buffer);

/// `byteSize` must be the tensor's.
QDQError *qdqBufferWrite(QDQBuffer *buffer, const void *data, size_t byteSize);
QDQError *qdqBufferRead(const QDQBuffer *buffer, void *data, size_t byteSize);

#ifdef __cplusplus
}
#endif

#endif // QDQ_C_RUNTIME_H
