plugins { application }

java { toolchain { languageVersion = JavaLanguageVersion.of(25) } }
application { mainClass = "sums.Sums" }
repositories { maven { url = uri("file:/usr/share/maven-repo") } }
dependencies { testImplementation("junit:junit:4.x") }

tasks.withType<JavaCompile> {
    options.isFork = true
    options.compilerArgs.addAll(listOf("-Xlint:all,-path", "-Werror"))
}
tasks.test { testLogging { events("passed") } }
tasks.register("daemon") {
    doLast { println("The daemon is in the home: " + (System.getProperty("java.home") == System.getenv("JAVA_HOME"))) }
}
