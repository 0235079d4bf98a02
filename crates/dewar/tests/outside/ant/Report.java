package com.example;

import java.nio.file.Path;
import java.util.List;
import org.apache.tools.ant.types.Commandline;

class Report {
    void main(String[] args) throws Exception {
        Path jar = Path.of(getClass().getProtectionDomain().getCodeSource().getLocation().toURI());
        String version = getClass().getPackage().getImplementationVersion();
        List<String> words = List.of(Commandline.translateCommandline(args[0]));
        IO.println(getClass().getName() + " " + version + " in " + jar.getFileName() + " reads " + words);
    }
}
