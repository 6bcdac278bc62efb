// A 3x3 convolution of 64 channels; the image is already padded.
!Image = memref<1x26x26x64xf32>
!Filter = memref<3x3x64x64xf32>
!Out = memref<1x24x24x64xf32>

func.func @convolution(%image: !Image, %filter: !Filter, %out: !Out) {
  linalg.conv_2d_nhwc_hwcf ins(%image, %filter : !Image, !Filter) outs(%out : !Out)
  return
}
