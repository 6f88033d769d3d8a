#pragma once

// What the fuzzers of models and of attributes start from.

#include <array>

namespace tarn::fuzz {

/// In ONNX's text syntax.
struct SeedModel {
  int opset;
  const char* inputs;
  /// The initializers, and the nodes, of which one gives `y`.
  const char* body;
};

inline constexpr const char* image = "float[1,2,4,5] x";

inline constexpr auto seed_models = std::to_array<SeedModel>({
    {19, image, R"({ y, i = MaxPool<kernel_shape = [2, 3], strides = [2, 1], pads = [1, 0, 0, 1],
                                    dilations = [1, 1], ceil_mode = 1, storage_order = 0>(x) })"},
    {19, "float[2,3,9] x", R"({ y = AveragePool<kernel_shape = [3], strides = [2], dilations = [1],
                                           auto_pad = "SAME_UPPER", count_include_pad = 1>(x) })"},
    {18, "float[1,2,3,4,5] x", "{ y = LpPool<kernel_shape = [2, 2, 2], p = 3>(x) }"},
    {13, image, R"({ a = GlobalMaxPool(x) b = GlobalAveragePool(x) c = GlobalLpPool<p = 2>(x)
                     y = Sum(a, b, c) })"},
    {13, image, R"(<int64[4] s = {1, 2, 4, 5}> {
        m, i = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)
        y = MaxUnpool<kernel_shape = [2, 2], strides = [2, 2], pads = [0, 0, 0, 0]>(m, i, s) })"},
    {13, "float[1,2,4,5] x, float[3,2,3,3] w, float[3] b", R"({
        y = Conv<strides = [1, 1], pads = [1, 1, 1, 1], dilations = [1, 1], group = 1>(x, w, b) })"},
    {13, "float[N,2,H,W] x", R"(<float[2,1,1,2] w = {1, 2, 3, 4}, float[2] s = {1, 2},
                                 int64[8] p = {0, 0, 1, 1, 0, 0, 1, 1}> {
        a = Pad(x, p) b = Conv<group = 2, strides = [2, 1], auto_pad = "SAME_LOWER">(a, w)
        c = BatchNormalization(b, s, s, s, s) d = Relu(c) y = MaxPool<kernel_shape = [2, 2]>(d) })"},
    {13, "float[1,2,4] x, float[2,3,2] w", R"({
        y = ConvTranspose<strides = [2], pads = [1, 0], dilations = [1], output_padding = [1],
                          group = 1>(x, w) })"},
    {13, "float[1,2,3,3] x, float[2,1,2,2] w",
     "{ y = ConvTranspose<strides = [2, 2], output_shape = [6, 7]>(x, w) }"},
    {13, "float[2,3] x, float[4,3] w, float[4] b",
     "{ y = Gemm<transA = 0, transB = 1, alpha = 2.0, beta = 0.5>(x, w, b) }"},
    {13, "float[2,1,2,3] x, float[4,3,5] w", "{ y = MatMul(x, w) }"},
    {15, "float[3,2,4] x, float[2] s",
     "{ y, m, v = BatchNormalization<training_mode = 1, momentum = 0.9>(x, s, s, s, s) }"},
    {21, "float[3,4,2] x, float[4] s", R"({ a = InstanceNormalization<epsilon = 0.1>(x, s, s)
                                            y = GroupNormalization<num_groups = 2>(a, s, s) })"},
    {17, "float[2,3,4] x, float[3,4] s", "{ y, m, d = LayerNormalization<axis = 1>(x, s, s) }"},
    {13, image, "{ y = LRN<size = 3, beta = 0.75>(x) }"},
    {13, image, "<float r = {0.5}, bool t = {1}> { y, m = Dropout<seed = 1>(x, r, t) }"},
    {21, "float[2,4] x", R"(<float[2,2] s = {1, 2, 3, 4}, int8[2,2] z = {0, 1, 2, 3}> {
        q = QuantizeLinear<axis = 1, block_size = 2>(x, s, z)
        y = DequantizeLinear<axis = 1, block_size = 2>(q, s, z) })"},
    {19, image, R"(<float[4] s = {1, 1, 0.7, 2}> {
        y = Resize<mode = "nearest", nearest_mode = "floor",
                   coordinate_transformation_mode = "asymmetric">(x, , s) })"},
    {19, image, R"(<float[4] r = {0, 0.2, 1, 0.9}, int64[2] s = {3, 7}> {
        y = Resize<mode = "cubic", axes = [2, 3], antialias = 1, exclude_outside = 1,
                   keep_aspect_ratio_policy = "stretch",
                   coordinate_transformation_mode = "tf_crop_and_resize">(x, r, , s) })"},
    {7, image, R"({ y = Upsample<mode = "linear", scales = [1.0, 1.0, 2.0, 1.5]>(x) })"},
    {18, image, "<int64[2] a = {1, -1}> { y = ReduceSum<keepdims = 0>(x, a) }"},
    {11, image, R"({ a = ReduceMax<axes = [0, 2]>(x) b = ReduceProd<axes = [1]>(a)
                     c = ReduceL2<axes = [3]>(b) y = ReduceMean(c) })"},
    {13, image, "{ y = ArgMax<axis = 2, select_last_index = 1, keepdims = 0>(x) }"},
    {11, image, "{ a = Softmax<axis = 2>(x) y = LogSoftmax<axis = -1>(a) }"},
    {16, "float[2,1,3] x, float[4,1] w", R"(<float l = {0.5}> {
        a = Mul(x, w) b = Pow(a, x) c = Less(b, w) d = Where(c, a, b) e = Clip(d, l)
        y = PRelu(e, w) })"},
    {13, "int32[2,3] x, int32[3] w", "{ a = Div(x, w) b = Mod(a, w) y = Cast<to = 10>(b) }"},
    {6, "float[2,3,4] x, float[3] w",
     "{ a = Add<broadcast = 1, axis = 1>(x, w) y = Clip<min = 0.5, max = 3.0>(a) }"},
    {13, image, "{ a = Sigmoid(x) b = Mul(x, a) c = Elu<alpha = 2.0>(b) y = Tanh(c) }"},
    {15, "float[N,2,4] x", R"(<int64[1] m = {-1}> {
        s = Shape<start = 0, end = 2>(x) t = Concat<axis = 0>(s, m) y = Reshape(x, t) })"},
    {13, image, R"(<int64[1] a = {0}, int64[2] b = {1, -1}> {
        c = Squeeze(x, a) d = Unsqueeze(c, b) e = Transpose<perm = [3, 1, 0, 2, 4]>(d)
        y = Flatten<axis = 2>(e) })"},
    {13, image, R"(<int64[2] s = {0, 4}, int64[2] e = {3, 0}, int64[2] a = {2, 3},
                    int64[2] t = {2, -1}> { y = Slice(x, s, e, a, t) })"},
    {13, image,
     "<int64[2] s = {2, 3}> { a, b = Split<axis = 3>(x, s) y = Concat<axis = 3>(b, a) }"},
    {18, image, "{ y, b = Split<axis = 2, num_outputs = 2>(x) }"},
    {19, "float[3,4] x", R"(<int64[4] p = {1, 2, 0, -1}> { y = Pad<mode = "reflect">(x, p) })"},
    {13, image, "<int64[2] i = {1, -1}> { y = Gather<axis = 2>(x, i) }"},
    {13, "float[2,1] x", R"(<int64[2] r = {2, 1}, int64[3] s = {2, 1, 3}> {
        a = Tile(x, r) y = Expand(a, s) })"},
    {13, "float[1,2,4,4] x",
     "{ a = SpaceToDepth<blocksize = 2>(x) y = DepthToSpace<blocksize = 2>(a) }"},
    {13, "float[3] x", R"(<float a = {1}, float b = {7}, float c = {2}, int64[2] s = {2, 3}> {
        r = Range(a, b, c) f = ConstantOfShape<value = float[1] {2}>(s) y = Sum(x, r, f) })"},
});

/// Nodes that no model above leads to, in the form that attributes.cc reads.
inline constexpr auto other_seed_nodes = std::to_array<const char*>({
    "Pooling\npool_type=avg\noutput_size=(3, 2)\ninput:float32:(1, 5, 4, 3):NHWC",
    "ConvertLayout\nto=NCHW16c\ninput:float32:(1, 3, 2, 2):NCHW",
    "BroadcastAxis\naxis=(1)\nsize=(3)\ninput:float32:(2, 1):",
    "BroadcastTo\nshape=(2, 3)\ninput:float32:(2, 1):",
    "CrossEntropy\ninput:float32:(2, 3):\ninput:int64:(2):\ninput:float32:(3):",
    "SgdUpdate\nmomentum=0.9\nvariable:float32:(3):\ninput:float32:(3):\n"
    "constant:float64:(2)::1\nconstant:float64:()::1\nvariable:float32:(3):",
    "AdamUpdate\nvariable:float32:(3):\ninput:float32:(3):\nconstant:float64:(2)::1\n"
    "constant:float64:()::1\nvariable:float32:(3):\nvariable:float32:(3):",
    "NormApply\ninput:float32:(2, 3):\ninput:float32:(3):\ninput:float32:(3):\n"
    "input:float32:(3):\ninput:float32:(3):",
    "UpdateRunningStatistics\nvariable:float32:(3):\nvariable:float32:(3):\n"
    "input:float32:(3):\ninput:float32:(3):\ninput:float32:(2, 3):",
});

}  // namespace tarn::fuzz
