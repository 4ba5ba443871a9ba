ENTRY(start)
handler = fallback;
size = DEFINED(size) ? size : 0x200;
precedence = 1 + 2 * 3 << 1 | 1 & 3 ^ 8;
comparisons = (1 < 2) + (2 <= 2) * 2 + (3 > 4) * 4 + (5 != 5 || 1 && !0) * 8;
negative = -(~5 % 7) / 2;
functions = MIN(3, 4) + MAX(10h, 2K) + LOG2CEIL(1025) + ALIGN(13, 8) + CONSTANT(MAXPAGESIZE);
counter = 5;
counter += 2;
counter <<= 4;
"with-dash" = DEFINED(start) + DEFINED(absent) * 2;
ahead = image_end - ADDR(.text);

SECTIONS
{
  . = 0x40080000;
  .text : { KEEP(*(.vectors)) *(SORT(.text.*)) } =0x11223344
  .header ALIGN(0x100) : {
    LONG(0xcafef00d) SHORT(SIZEOF(.data)) BYTE(1)
    . = ALIGN(8);
    QUAD(image_end)
    FILL(0xa5a5a5a5)
    . += size;
  }
  .rodata : SUBALIGN(32) { *(.rodata.*) *(.log.*) KEEP(*(SORT_BY_ALIGNMENT(.table.*))) }
  . = ALIGN(4K);
  .data 0x40090000 : AT(ALIGN(ADDR(.rodata) + SIZEOF(.rodata), 16)) { *(.data.*) }
  .noinit : { *(.noinit) }
  .bss : { *(.bss.*) *(COMMON) }
  noinit_source = LOADADDR(.noinit);
  alignment = ALIGNOF(.bss);
  image_end = ABSOLUTE(.);
  HIDDEN(secret = image_end + 1);
}
