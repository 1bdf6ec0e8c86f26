sources += files(
  'admin.c',
  'ping.c',
  'prometheus.c',
  'readiness.c',
  'status.c',
)

page = configuration_data()
foreach name, file : {'STATUS_HTML': 'status.html', 'STATUS_SCRIPT': 'status.js'}
  text = import('fs').read(file)
  page.set(name, '"' + text.replace('\\', '\\\\').replace('"', '\\"').replace('?', '\\?').replace('\n', '\\n') + '"')
endforeach
sources += configure_file(output: 'status_page.h', configuration: page)
