OUTPUT_FORMAT("elf64-littleaarch64")
OUTPUT_ARCH(aarch64)
ENTRY(start)
PROVIDE_HIDDEN(handler = zebra);

PHDRS
{
  code PT_LOAD FILEHDR PHDRS FLAGS(5);
  data PT_LOAD;
}

SECTIONS
{
  . = 0xffffffff80000000 + 0x1000;
  .library : { *member.o(.text.*) } :code
  .text : { *(EXCLUDE_FILE(*other.o) .text.[a-s]*) *program.o(.text.?ebra .vectors) }
  .rodata : { *(.rodata.* .log.*) KEEP(*(SORT_BY_NAME(.table.*))) }
  . = ALIGN(CONSTANT(MAXPAGESIZE));
  .data : { *(.data.* .noinit) } :data
  .bss : { *(COMMON) *(.bss.*) }
}

SECTIONS { .extra : { extra = .; LONG(7) } } INSERT AFTER .text;
