//! A sample of each family of intrinsics, with the kinds of input that each is given.

use crate::inputs::{Inputs, Plain};
use std::arch::x86_64::*;

/// Prints a checksum for each call, unless the processor lacks one of its family's features.
macro_rules! families {
    ($($name:ident $features:literal [$($feature:tt)*] {
        $($intrinsic:ident $(<$($immediate:literal),*>)? ($($input:ident),*))*
    })*) => {
        $(#[target_feature(enable = $features)]
        #[allow(unused_unsafe, reason = "only some intrinsics are unsafe")]
        fn $name() {
            $(Inputs::check(stringify!($intrinsic), &|inputs| {
                // SAFETY: each address has room on both sides for any access at any offset.
                let result = unsafe { $intrinsic $(::<$($immediate),*>)? ($(inputs.$input()),*) };
                inputs.record(result.bytes());
            });)*
        })*

        pub fn run() {
            $(if $(is_x86_feature_detected!($feature))&&* {
                // SAFETY: the features are present.
                unsafe { $name() }
            } else {
                println!("skipped {}", $features);
            })*
        }
    };
}

families! {
    adx "adx" ["adx"] {
        _addcarryx_u64(bits, bits, bits, place)
    }
    aes "aes" ["aes"] {
        _mm_aesenc_si128(bits, bits) _mm_aesenclast_si128(bits, bits) _mm_aesimc_si128(bits)
        _mm_aeskeygenassist_si128<68>(bits)
    }
    avx "avx" ["avx"] {
        _mm256_add_ps(floats, floats) _mm256_addsub_ps(floats, floats)
        _mm256_andnot_pd(doubles, doubles) _mm256_blendv_pd(doubles, doubles, doubles)
        _mm256_cmp_ps<1>(floats, floats) _mm256_cvtpd_ps(doubles) _mm256_cvtps_epi32(floats)
        _mm256_extractf128_pd<1>(doubles) _mm256_insert_epi64<1>(bits, bits)
        _mm256_insertf128_pd<1>(doubles, doubles) _mm256_lddqu_si256(memory) _mm256_load_ps(memory)
        _mm256_loadu2_m128(memory, memory) _mm256_loadu2_m128d(memory, memory)
        _mm256_loadu2_m128i(memory, memory) _mm256_loadu_pd(memory)
        _mm256_maskload_ps(memory, floats) _mm256_max_pd(doubles, doubles)
        _mm256_movehdup_ps(floats) _mm256_moveldup_ps(floats) _mm256_mul_ps(floats, floats)
        _mm256_permute2f128_ps<13>(floats, floats) _mm256_permute_ps<52>(floats)
        _mm256_rsqrt_ps(floats) _mm256_shuffle_ps<130>(floats, floats) _mm256_sqrt_pd(doubles)
        _mm256_storeu2_m128(memory, memory, bits) _mm256_storeu2_m128d(memory, memory, bits)
        _mm256_storeu2_m128i(memory, memory, bits) _mm256_testc_ps(floats, floats)
        _mm256_unpacklo_ps(floats, floats) _mm256_zextpd128_pd256(doubles)
        _mm256_zextps128_ps256(floats) _mm256_zextsi128_si256(bits)
        _mm_permutevar_pd(doubles, doubles)
    }
    avx2 "avx2" ["avx2"] {
        _mm256_abs_epi8(bits) _mm256_cvtepu32_epi64(bits) _mm256_extract_epi8<31>(bits)
        _mm256_extracti128_si256<0>(bits) _mm256_hsubs_epi16(bits, bits)
        _mm256_inserti128_si256<1>(bits, bits) _mm256_madd_epi16(bits, bits)
        _mm256_maddubs_epi16(bits, bits) _mm256_maskstore_epi64(memory, bits, bits)
        _mm256_mpsadbw_epu8<148>(floats, floats) _mm256_mulhi_epi16(bits, bits)
        _mm256_mullo_epi32(bits, bits) _mm256_packs_epi16(bits, bits)
        _mm256_packus_epi16(bits, bits) _mm256_permute2x128_si256<213>(bits, bits)
        _mm256_permutevar8x32_epi32(bits, bits) _mm256_shufflehi_epi16<151>(bits)
        _mm256_shufflelo_epi16<61>(bits) _mm256_sign_epi8(bits, bits) _mm256_sra_epi32(bits, bits)
        _mm256_srav_epi32(bits, bits) _mm256_subs_epi16(bits, bits)
        _mm256_unpackhi_epi16(bits, bits) _mm_i32gather_ps<2>(memory, offsets)
        _mm_sllv_epi32(bits, bits) _mm_srlv_epi64(bits, bits)
    }
    avx512bf16_avx512f "avx512bf16,avx512f" ["avx512bf16" "avx512f"] {
        _mm512_maskz_dpbf16_ps(floats, floats, floats, floats)
    }
    avx512bitalg_avx512vl "avx512bitalg,avx512vl" ["avx512bitalg" "avx512vl"] {
        _mm256_mask_bitshuffle_epi64_mask(bits, bits, bits)
    }
    avx512bw "avx512bw" ["avx512bw"] {
        _mm512_alignr_epi8<1>(bits, bits) _mm512_madd_epi16(bits, bits)
        _mm512_mask_packs_epi32(bits, bits, bits, bits)
        _mm512_mask_shufflelo_epi16<138>(bits, bits, bits)
        _mm512_mask_sra_epi16(bits, bits, bits, bits) _mm512_maskz_avg_epu16(bits, bits, bits)
        _mm512_testn_epi8_mask(bits, bits) _store_mask64(memory, bits)
    }
    avx512bw_avx512vl "avx512bw,avx512vl" ["avx512bw" "avx512vl"] {
        _mm256_mask_blend_epi8(bits, bits, bits) _mm256_mask_reduce_min_epi16(bits, bits)
        _mm256_mask_subs_epu8(bits, bits, bits, bits) _mm256_maskz_abs_epi8(bits, bits)
        _mm256_maskz_mulhi_epi16(bits, bits, bits) _mm256_maskz_sllv_epi16(bits, bits, bits)
        _mm_mask_adds_epi16(bits, bits, bits, bits) _mm_mask_maddubs_epi16(bits, bits, bits, bits)
        _mm_mask_max_epu8(bits, bits, bits, bits) _mm_mask_packus_epi16(bits, bits, bits, bits)
        _mm_mask_sll_epi16(bits, bits, bits, bits) _mm_maskz_dbsad_epu8<251>(bits, bits, bits)
        _mm_maskz_mulhrs_epi16(bits, bits, bits) _mm_maskz_shufflehi_epi16<173>(bits, bits)
        _mm_maskz_srav_epi16(bits, bits, bits) _mm_movepi8_mask(bits)
    }
    avx512cd "avx512cd" ["avx512cd"] {
        _mm512_maskz_conflict_epi32(bits, bits)
    }
    avx512cd_avx512vl "avx512cd,avx512vl" ["avx512cd" "avx512vl"] {
        _mm_mask_lzcnt_epi64(bits, bits, bits)
    }
    avx512dq "avx512dq" ["avx512dq"] {
        _knot_mask8(bits) _mm512_extractf32x8_ps<0>(floats) _mm512_fpclass_ps_mask<184>(floats)
        _mm512_movm_epi64(bits) _mm_mask_fpclass_ss_mask<26>(floats, floats)
        _mm_maskz_range_round_ss<14, 8>(floats, floats, floats)
    }
    avx512dq_avx512vl "avx512dq,avx512vl" ["avx512dq" "avx512vl"] {
        _mm256_mask_or_ps(floats, floats, floats, floats) _mm256_range_ps<12>(floats, floats)
        _mm_mask_andnot_pd(doubles, doubles, doubles, doubles)
        _mm_mask_fpclass_pd_mask<172>(floats, floats) _mm_maskz_mullo_epi64(bits, bits, bits)
    }
    avx512f "avx512f" ["avx512f"] {
        _cvtmask16_u32(bits) _mm512_div_round_ps<10>(floats, floats) _mm512_getexp_ps(floats)
        _mm512_getmant_round_ps<5, 1, 8>(floats) _mm512_i32logather_pd<2>(offsets, memory)
        _mm512_i32scatter_epi64<2>(memory, offsets, bits) _mm512_insertf64x4<0>(bits, bits)
        _mm512_knot(bits) _mm512_kor(bits, bits) _mm512_kortestz(bits, bits)
        _mm512_kxnor(bits, bits) _mm512_mask2int(bits)
        _mm512_mask3_fmadd_pd(doubles, doubles, doubles, doubles)
        _mm512_mask_add_round_ps<10>(floats, floats, floats, floats)
        _mm512_mask_and_epi32(bits, bits, bits, bits)
        _mm512_mask_extracti32x4_epi32<3>(bits, bits, bits)
        _mm512_mask_getmant_pd<8, 1>(doubles, doubles, doubles)
        _mm512_mask_i32gather_pd<2>(doubles, doubles, offsets, memory)
        _mm512_mask_i32loscatter_epi64<2>(memory, bits, offsets, bits)
        _mm512_mask_inserti32x4<0>(bits, bits, bits, bits)
        _mm512_mask_rolv_epi32(bits, bits, bits, bits)
        _mm512_mask_scalef_pd(doubles, doubles, doubles, doubles)
        _mm512_mask_srlv_epi64(bits, bits, bits, bits) _mm512_maskz_add_epi64(bits, bits, bits)
        _mm512_maskz_div_pd(doubles, doubles, doubles)
        _mm512_maskz_fixupimm_round_pd<81, 8>(doubles, doubles, doubles, doubles)
        _mm512_maskz_min_epi64(bits, bits, bits)
        _mm512_maskz_min_round_pd<8>(doubles, doubles, doubles)
        _mm512_maskz_moveldup_ps(floats, floats) _mm512_maskz_permutexvar_ps(floats, floats, floats)
        _mm512_maskz_srl_epi32(bits, bits, bits) _mm512_mullox_epi64(bits, bits)
        _mm512_permutevar_epi32(bits, bits) _mm512_scalef_round_pd<10>(doubles, doubles)
        _mm512_storeu_ps(memory, floats) _mm512_sub_round_pd<4>(doubles, doubles)
        _mm512_zextpd128_pd512(doubles) _mm512_zextsi128_si512(bits)
        _mm_comi_round_ss<0, 8>(floats, floats)
        _mm_mask3_fnmadd_round_ss<4>(floats, floats, floats, floats)
        _mm_mask_getexp_round_ss<8>(floats, floats, floats, floats)
        _mm_mask_move_ss(floats, floats, floats, floats)
        _mm_mask_mul_round_sd<4>(doubles, doubles, doubles, doubles)
        _mm_mask_roundscale_sd<244>(doubles, doubles, doubles, doubles)
        _mm_mask_sqrt_round_sd<4>(doubles, doubles, doubles, doubles)
        _mm_maskz_max_round_sd<8>(doubles, doubles, doubles)
        _mm_maskz_mul_ss(floats, floats, floats) _mm_maskz_rsqrt14_sd(doubles, doubles, doubles)
        _mm_roundscale_round_ss<21, 8>(floats, floats)
    }
    avx512f_avx512vl "avx512f,avx512vl" ["avx512f" "avx512vl"] {
        _mm256_cmplt_epu64_mask(bits, bits) _mm256_mask_cvtepi32_epi8(bits, bits, bits)
        _mm256_mask_permutex_epi64<230>(bits, bits, bits)
        _mm256_mask_slli_epi32<1>(bits, bits, bits) _mm256_mask_srai_epi64<0>(bits, bits, bits)
        _mm256_mask_store_epi64(memory, bits, bits)
        _mm256_mask_unpackhi_epi32(bits, bits, bits, bits)
        _mm256_mask_xor_epi64(bits, bits, bits, bits) _mm256_maskz_mov_pd(doubles, doubles)
        _mm256_maskz_movehdup_ps(floats, floats) _mm256_maskz_rcp14_ps(floats, floats)
        _mm256_maskz_rorv_epi32(bits, bits, bits) _mm256_maskz_shuffle_f64x2<156>(bits, bits, bits)
        _mm256_maskz_shuffle_i64x2<150>(bits, bits, bits) _mm256_maskz_sqrt_pd(doubles, doubles)
        _mm_fixupimm_ps<253>(floats, floats, floats) _mm_mask_expand_pd(doubles, doubles, doubles)
        _mm_mask_loadu_ps(floats, floats, memory) _mm_mask_permute_ps<1>(floats, floats, floats)
        _mm_mask_ror_epi32<241>(bits, bits, bits)
        _mm_mask_shuffle_ps<78>(floats, floats, floats, floats)
        _mm_mask_srli_epi32<5>(bits, bits, bits) _mm_mask_sub_epi32(bits, bits, bits, bits)
        _mm_mask_ternarylogic_epi64<45>(bits, bits, bits, bits)
        _mm_maskz_compress_ps(floats, floats) _mm_maskz_load_ps(floats, memory)
        _mm_maskz_movedup_pd(doubles, doubles) _mm_maskz_rol_epi64<192>(bits, bits)
        _mm_maskz_unpacklo_epi32(bits, bits, bits)
        _mm_mmask_i64gather_ps<2>(floats, floats, long_offsets, memory)
        _mm_test_epi32_mask(bits, bits)
    }
    avx512ifma_avx512vl "avx512ifma,avx512vl" ["avx512ifma" "avx512vl"] {
        _mm256_madd52hi_epu64(bits, bits, bits) _mm256_maskz_madd52lo_epu64(bits, bits, bits, bits)
    }
    avx512vbmi_avx512vl "avx512vbmi,avx512vl" ["avx512vbmi" "avx512vl"] {
        _mm_multishift_epi64_epi8(bits, bits)
    }
    avx512vbmi2 "avx512vbmi2" ["avx512vbmi2"] {
        _mm512_mask_expandloadu_epi8(bits, bits, memory)
        _mm512_mask_shldv_epi32(bits, bits, bits, bits)
        _mm512_mask_shrdi_epi64<125>(bits, bits, bits, bits)
    }
    avx512vbmi2_avx512vl "avx512vbmi2,avx512vl" ["avx512vbmi2" "avx512vl"] {
        _mm256_mask_shrdv_epi32(bits, bits, bits, bits) _mm256_shldi_epi64<14>(bits, bits)
        _mm_mask_compressstoreu_epi16(memory, bits, bits)
    }
    avx512vnni "avx512vnni" ["avx512vnni"] {
        _mm512_maskz_dpbusd_epi32(bits, bits, bits, bits)
    }
    avx512vnni_avx512vl "avx512vnni,avx512vl" ["avx512vnni" "avx512vl"] {
        _mm256_dpwssds_epi32(bits, bits, bits) _mm256_mask_dpwssd_epi32(bits, bits, bits, bits)
        _mm256_maskz_dpbusds_epi32(bits, bits, bits, bits)
    }
    avx512vpopcntdq "avx512vpopcntdq" ["avx512vpopcntdq"] {
        _mm512_mask_popcnt_epi32(bits, bits, bits)
    }
    bmi1 "bmi1" ["bmi1"] {
        _andn_u32(bits, bits) _bextr_u32(bits, bits, bits) _blsi_u32(bits) _blsmsk_u64(bits)
        _blsr_u32(bits) _mm_tzcnt_64(bits) _tzcnt_u64(bits)
    }
    bmi2 "bmi2" ["bmi2"] {
        _bzhi_u64(bits, bits) _mulx_u32(bits, bits, place) _pdep_u32(doubles, doubles)
        _pext_u32(bits, bits)
    }
    f16c "f16c" ["f16c"] {
        _mm256_cvtph_ps(floats) _mm_cvtps_ph<1>(floats)
    }
    fma "fma" ["fma"] {
        _mm256_fmaddsub_pd(doubles, doubles, doubles) _mm_fmadd_sd(doubles, doubles, doubles)
        _mm_fmsub_sd(doubles, doubles, doubles) _mm_fmsubadd_pd(doubles, doubles, doubles)
        _mm_fnmadd_ps(floats, floats, floats) _mm_fnmsub_pd(doubles, doubles, doubles)
    }
    gfni_avx "gfni,avx" ["gfni" "avx"] {
        _mm256_gf2p8affine_epi64_epi8<245>(bits, bits)
        _mm256_gf2p8affineinv_epi64_epi8<206>(bits, bits) _mm256_gf2p8mul_epi8(bits, bits)
    }
    gfni_avx512bw_avx512f "gfni,avx512bw,avx512f" ["gfni" "avx512bw" "avx512f"] {
        _mm512_maskz_gf2p8affine_epi64_epi8<15>(bits, bits, bits)
    }
    gfni_avx512bw_avx512vl "gfni,avx512bw,avx512vl" ["gfni" "avx512bw" "avx512vl"] {
        _mm_mask_gf2p8mul_epi8(bits, bits, bits, bits)
    }
    gfni_avx512f "gfni,avx512f" ["gfni" "avx512f"] {
        _mm512_gf2p8affineinv_epi64_epi8<26>(bits, bits)
    }
    lzcnt "lzcnt" ["lzcnt"] {
        _lzcnt_u32(bits)
    }
    pclmulqdq "pclmulqdq" ["pclmulqdq"] {
        _mm_clmulepi64_si128<88>(bits, bits)
    }
    popcnt "popcnt" ["popcnt"] {
        _popcnt64(bits)
    }
    sha "sha" ["sha"] {
        _mm_sha1nexte_epu32(bits, bits) _mm_sha1rnds4_epu32<2>(bits, bits)
        _mm_sha256msg1_epu32(bits, bits)
    }
    sse "sse" ["sse"] {
        _mm_and_ps(floats, floats) _mm_cmpnge_ss(floats, floats) _mm_comigt_ss(floats, floats)
        _mm_cvt_si2ss(bits, bits) _mm_cvt_ss2si(floats) _mm_cvtsi64_ss(floats, floats)
        _mm_cvtss_f32(floats) _mm_cvtss_si32(floats) _mm_cvtt_ss2si(floats) _mm_cvttss_si32(floats)
        _mm_load_ps1(memory) _mm_move_ss(floats, floats) _mm_movehl_ps(floats, floats)
        _mm_movelh_ps(floats, floats) _mm_movemask_ps(floats) _mm_or_ps(floats, floats)
        _mm_rcp_ps(floats) _mm_store_ps1(memory, floats) _mm_store_ss(memory, floats)
        _mm_storeu_ps(memory, floats) _mm_ucomige_ss(floats, floats) _mm_xor_ps(floats, floats)
    }
    sse2 "sse2" ["sse2"] {
        _mm_adds_epu16(bits, bits) _mm_avg_epu8(bits, bits) _mm_bslli_si128<7>(bits)
        _mm_bsrli_si128<10>(bits) _mm_cmpeq_epi32(bits, bits) _mm_cmpgt_pd(doubles, doubles)
        _mm_cmplt_epi16(bits, bits) _mm_cmpord_sd(doubles, doubles)
        _mm_cmpunord_sd(doubles, doubles) _mm_cvtsd_f64(doubles) _mm_cvtsd_si64(doubles)
        _mm_cvtsd_si64x(doubles) _mm_cvtsi128_si64x(bits) _mm_cvtsi64x_sd(doubles, doubles)
        _mm_cvttpd_epi32(doubles) _mm_cvttps_epi32(floats) _mm_cvttsd_si32(doubles)
        _mm_cvttsd_si64x(doubles) _mm_div_sd(doubles, doubles) _mm_load_pd1(memory)
        _mm_loadh_pd(doubles, memory) _mm_loadl_pd(doubles, memory) _mm_loadr_pd(memory)
        _mm_maskmoveu_si128(bits, bits, memory) _mm_sad_epu8(bits, bits) _mm_sll_epi16(bits, bits)
        _mm_slli_epi32<1>(bits) _mm_srai_epi16<2>(bits) _mm_srl_epi64(bits, bits)
        _mm_srli_si128<13>(bits) _mm_store_pd1(memory, doubles) _mm_storeh_pd(memory, doubles)
        _mm_storel_epi64(memory, bits) _mm_storer_pd(memory, doubles) _mm_sub_epi32(bits, bits)
    }
    sse3 "sse3" ["sse3"] {
        _mm_hadd_pd(doubles, doubles) _mm_hsub_ps(floats, floats) _mm_loaddup_pd(memory)
        _mm_movedup_pd(doubles)
    }
    sse41 "sse4.1" ["sse4.1"] {
        _mm_blend_ps<0>(floats, floats) _mm_ceil_ss(floats, floats) _mm_cvtepi16_epi64(bits)
        _mm_dp_pd<137>(doubles, doubles) _mm_floor_pd(doubles) _mm_min_epu32(bits, bits)
        _mm_minpos_epu16(bits) _mm_round_sd<4>(doubles, doubles) _mm_test_all_ones(bits)
        _mm_testnzc_si128(bits, bits) _mm_testz_si128(bits, bits)
    }
    sse42 "sse4.2" ["sse4.2"] {
        _mm_cmpestra<14>(bits, bits, bits, bits) _mm_cmpestrc<0>(bits, bits, bits, bits)
        _mm_cmpestri<212>(bits, bits, bits, bits) _mm_cmpestrm<182>(bits, bits, bits, bits)
        _mm_cmpestro<234>(bits, bits, bits, bits) _mm_cmpestrs<169>(bits, bits, bits, bits)
        _mm_cmpestrz<177>(bits, bits, bits, bits) _mm_cmpistra<248>(bits, bits)
        _mm_cmpistrc<186>(bits, bits) _mm_cmpistri<28>(bits, bits) _mm_cmpistrm<218>(bits, bits)
        _mm_cmpistro<211>(bits, bits) _mm_cmpistrs<102>(bits, bits) _mm_cmpistrz<246>(bits, bits)
        _mm_crc32_u8(bits, bits)
    }
    ssse3 "ssse3" ["ssse3"] {
        _mm_alignr_epi8<12>(bits, bits) _mm_hadds_epi16(bits, bits) _mm_mulhrs_epi16(bits, bits)
    }
    vaes "vaes" ["vaes"] {
        _mm256_aesdec_epi128(doubles, doubles) _mm256_aesdeclast_epi128(doubles, doubles)
    }
    vaes_avx512f "vaes,avx512f" ["vaes" "avx512f"] {
        _mm512_aesdec_epi128(doubles, doubles) _mm512_aesenc_epi128(bits, bits)
    }
    vpclmulqdq_avx512f "vpclmulqdq,avx512f" ["vpclmulqdq" "avx512f"] {
        _mm512_clmulepi64_epi128<58>(bits, bits)
    }
}
