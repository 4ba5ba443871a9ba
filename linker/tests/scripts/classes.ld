/* The code does not fit in FAST, so its end spills into SLOW. */
ENTRY(start)
handler = start;

MEMORY
{
  FAST (rx) : ORIGIN = 0x1000, LENGTH = 66
  SLOW (rwx) : ORIGIN = 0x2000, LENGTH = 4K
}

SECTIONS
{
  CLASS(code) { *(.text.*) }
  CLASS(data) { *(.rodata.* .log.* .data.* .noinit) }
  .fast : { CLASS(code) } > FAST
  .slow : { CLASS(code) } > SLOW
  .rodata : { INPUT_SECTION_FLAGS(!SHF_WRITE) CLASS(data) } > SLOW
  .data : { CLASS(data) } > SLOW
  .bss : { *(.bss.*) *(COMMON) } > SLOW
}
