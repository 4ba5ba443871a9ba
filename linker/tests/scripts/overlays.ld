ENTRY(start)
handler = start;
NOCROSSREFS_TO(.text .one .two)

SECTIONS
{
  . = SEGMENT_START("text-segment", 0x1000);
  .text : { *(.text.*) }
  .rodata : { *(.rodata.* .log.*) }
  OVERLAY 0x4000 : NOCROSSREFS AT(0x2000)
  {
    .one { KEEP(*(.table.10 .table.20)) }
    .two { KEEP(*(.table.100)) KEEP(*(.noinit)) }
  }
  after_overlay = .;
  two_load = LOADADDR(.two);
  .data : AT(0x3000) { *(.data.*) }
  .bss : { *(.bss.*) *(COMMON) }
}
